"""From bytes to text."""

from pathlib import Path

import chardet

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.report import Report
from framing.data.readers.packing import read_bytes
from framing.data.wording import quote

_WITH_A_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")
_UNICODE = ("ascii", "utf-8", "utf-16-le", "utf-16-be", *_WITH_A_BYTE_ORDER_MARK)
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "iso8859-2", "mac-roman"),
)
"""Those that people save in. HZ, UTF-7 and ISO-2022 are left out, since plain ASCII can pass for them."""


def read_text(path: Path, options: ReadOptions, report: Report) -> str:
    raw = read_bytes(path, report)
    found = chardet.detect(
        raw,
        max_bytes=len(raw) + 1,
        include_encodings=(*_UNICODE, *_CODE_PAGES),
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    encoding = found if found in _WITH_A_BYTE_ORDER_MARK else options.encoding or found or "utf-8"
    try:
        text = raw.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"{quote(encoding)} is not an encoding. Use a name such as utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not valid {encoding}. "
            "Save the file as UTF-8, or name its encoding with --set encoding=NAME."
        ) from None
    if "\0" in text.lstrip()[:1000].partition("\n")[0]:
        raise InputError(f"{path} is not a text file. Give it the ending of its real format, or save it as CSV.")
    if found in _CODE_PAGES and not options.encoding and not raw.isascii():
        report.warn(
            f"{path} is not UTF-8, and is read as {encoding}. If its letters look wrong, use --set encoding=NAME: "
            "encoding=utf-8 names the line of a stray byte."
        )
    return text.rstrip("\x1a")
