"""From bytes to text."""

import codecs
import re
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.report import Report
from framing.data.wording import quote

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Polish letters that cp1252 shows as signs (³, ¹, ¿), and letters of Mac Roman that it shows as capitals, mid-word.
_LATIN_CODE_PAGE_SIGNS = {
    "cp1250": re.compile(rb"[A-Za-z][\xb3\xb9\xbf][a-z\xb9\xea\xf3]|[a-z]{3}[\xb3\xb9]"),
    "mac_roman": re.compile(rb"[a-z][\x87\x88\x8a\x8d\x8e\x8f\x9f][a-z]"),
}


def read_text(path: Path, options: ReadOptions, report: Report) -> str:
    limits.check_size(path, size=path.stat().st_size)
    raw = path.read_bytes()
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)), None)
    encoding = marked or options.encoding or _detect(raw, path, report)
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
    return text.rstrip("\x1a")


def _detect(raw: bytes, path: Path, report: Report) -> str:
    start = raw[:20]
    if start.count(0) >= 4:
        return "utf-16-be" if start[::2].count(0) > start[1::2].count(0) else "utf-16-le"
    lenient = raw.decode("utf-8", errors="ignore")
    valid_non_ascii = len(lenient) - len(lenient.encode("ascii", errors="ignore"))
    # UTF-8 with some bad bytes is reported by line: any code page would garble the rest of it.
    if 3 * valid_non_ascii >= len(raw) - len(lenient.encode()):
        return "utf-8"
    encoding = _code_page(raw[:2_000_000])
    report.warn(f"{path} is not UTF-8, and is read as {encoding}. If its letters look wrong, use --set encoding=NAME.")
    return encoding


def _code_page(raw: bytes) -> str:
    """charset-normalizer tells scripts apart well, but takes Italian and French in cp1252 for cp1250."""
    words = [word for word in raw.split() if not word.isascii()]
    sample = b" ".join(words)
    in_long_runs = sum(map(len, re.findall(rb"[\xc0-\xff]{3,}", sample)))
    if 2 * in_long_runs > len(re.findall(rb"[\xc0-\xff]", sample)):
        from charset_normalizer import from_bytes

        best = from_bytes(sample, cp_isolation=["cp1251", "cp1253"], threshold=1.0).best()
        return best.encoding if best else "utf-8"
    signs = {name: len(pattern.findall(sample)) for name, pattern in _LATIN_CODE_PAGE_SIGNS.items()}
    likeliest = max(signs, key=signs.__getitem__)
    return likeliest if 20 * signs[likeliest] > len(words) else "cp1252"
