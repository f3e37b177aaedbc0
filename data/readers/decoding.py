"""Turns a file into text. It unpacks a compressed file, such as train.tsv.gz, and lets chardet name the encoding."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.report import Report, setting
from framing.data.wording import quote

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 1 << 24
_WITH_A_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")
_UNICODE = ("ascii", "utf-8", "utf-16-le", "utf-16-be", *_WITH_A_BYTE_ORDER_MARK)
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "iso8859-2", "mac-roman"),
)
"""These are what people save in. HZ, UTF-7 and ISO-2022 are left out, because plain ASCII can pass for them."""
_LEAST_CONFIDENCE = 0.45


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def _unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if is_packed(path) else path


def ending(path: Path) -> str:
    """Return the ending that gives a file's format, such as .tsv for train.tsv.gz."""
    return _unpacked_name(path).suffix.lower()


def stem(path: Path) -> str:
    """Return a file's name without its endings. The ending of cooking.train names a split, so it stays."""
    return _unpacked_name(path).name if ending(path)[1:] in SPLIT_NAMES else _unpacked_name(path).stem


def read_bytes(path: Path, report: Report) -> bytes:
    report.paths.append(path)
    if not is_packed(path):
        limits.check_size(path, size=path.stat().st_size)
        return path.read_bytes()
    chunks = []
    try:
        with _OPENERS[path.suffix.lower()](path) as file:
            while chunk := file.read(_CHUNK):
                chunks.append(chunk)
                report.bytes_unpacked += len(chunk)
                limits.check_size(f"{report.source}, unpacked up to a part of {path.name},", size=report.bytes_unpacked)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Download or pack it again.") from None
    return b"".join(chunks)


def read_text(path: Path, options: ReadOptions, report: Report) -> str:
    raw = read_bytes(path, report)
    encoding = _encoding(raw, path, options, report)
    # A stray byte then becomes half a character, which is a fault of its row alone.
    errors = "surrogateescape" if options.skip_bad_rows and encoding.lower().startswith("utf-8") else "strict"
    try:
        text = raw.decode(encoding, errors).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"{quote(encoding)} is not an encoding. Use a name such as utf-8 or cp1252.") from None
    except UnicodeDecodeError:
        raise _not_valid(raw, encoding, path) from None
    if "\0" in text.lstrip()[:1000].partition("\n")[0]:
        raise InputError(f"{path} is not a text file. Give it the ending of its real format, or save it as CSV.")
    return text.rstrip("\x1a")


def _encoding(raw: bytes, path: Path, options: ReadOptions, report: Report) -> str:
    """Choose a file's encoding, or raise InputError if it is unclear.

    A byte order mark or valid UTF-8 decides first, then the setting `encoding`, and then chardet's guess.
    """
    guess = chardet.detect(
        raw,
        max_bytes=len(raw) + 1,
        include_encodings=(*_UNICODE, *_CODE_PAGES),
        no_match_encoding="utf-8",
        compat_names=False,
    )
    found = guess["encoding"] or "utf-8"
    if found in _WITH_A_BYTE_ORDER_MARK or (found == "utf-8" and _first_bad_line(raw, "utf-8") is None):
        return found
    if options.encoding:
        return options.encoding
    if found not in _CODE_PAGES or raw.isascii():
        return found
    # chardet is sure of a code page even for English or Italian in UTF-8, if the file has one stray byte.
    if _is_mostly_utf_8(raw):
        raise _not_valid(raw, "utf-8", path)
    if guess["confidence"] < _LEAST_CONFIDENCE:
        raise InputError(
            f"{path}, line {_first_bad_line(raw, 'utf-8')}: this is not UTF-8, and the file's encoding is unclear. "
            "Save the file as UTF-8, or name its encoding with the setting encoding.",
            setting(f"If it was saved in {found}", encoding=found),
        )
    report.warn(f"{path} is not UTF-8, and is read as {found}. If its letters look wrong, change the setting encoding.")
    return found


def _first_bad_line(raw: bytes, encoding: str) -> int | None:
    try:
        raw.decode(encoding)
    except UnicodeDecodeError as error:
        return raw[: error.start].decode(encoding, errors="replace").count("\n") + 1
    return None


def _is_mostly_utf_8(raw: bytes) -> bool:
    """Return whether most of the bytes beyond ASCII are valid UTF-8, which is rare by chance."""
    ascii_bytes = len(raw.decode("ascii", errors="ignore"))
    valid_bytes = len(raw.decode(errors="ignore").encode())
    return valid_bytes - ascii_bytes > len(raw) - valid_bytes


def _not_valid(raw: bytes, encoding: str, path: Path) -> InputError:
    fixes = []
    if encoding.lower().startswith("utf-8") and _is_mostly_utf_8(raw):
        fixes.append(setting("To leave out the rows with stray bytes", encoding="utf-8", skip_bad_rows="true"))
    return InputError(
        f"{path}, line {_first_bad_line(raw, encoding)}: this is not valid {encoding.removesuffix('-sig')}. Correct "
        "the line. If the whole file is in another encoding, name that with the setting encoding.",
        *fixes,
    )
