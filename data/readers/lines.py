"""Reads text files with a document on each line: fastText's, texts alone, and texts with labels in another file."""

import re
from pathlib import Path

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import role_of
from framing.data.parsing.raw_table import RawRow, RawTable, cell_text
from framing.data.parsing.report import Report
from framing.data.readers import delimited, header
from framing.data.readers.decoding import ending, read_text
from framing.data.wording import counted

_FASTTEXT_LABEL = re.compile(r"__label__(\S+)")
_TEXT_WORD = re.compile(r"(?<![a-z])(texts?|sentences|tweets)(?![a-z])", re.IGNORECASE)


def read(path: Path, options: ReadOptions, report: Report, *, labelled: bool = True) -> list[RawTable]:
    """Read a text file in the first form that fits it.

    The forms are texts with a file of labels beside them, fastText's, bare texts (unless `labelled`), and CSV or TSV.
    """
    text, origin = read_text(path, options, report), str(path)
    labels = labels_beside(path)
    if labels:
        rows = _side_by_side(path, _lines(text), labels, _lines(read_text(labels, options, report)))
        return [header.without_repeated_header(RawTable(origin, ["text", "label"], rows), report)]
    lines = [(number, line) for number, line in enumerate(_lines(text), 1) if cell_text(line)]
    if lines and _FASTTEXT_LABEL.search(lines[0][1]):
        return [RawTable(origin, ["text", "label"], [(number, _fasttext(line)) for number, line in lines])]
    if not labelled and (options.column_names == ("text",) or (not options.column_names and _is_plain(text, options))):
        columns = [options.id_column or "id", options.text_column or "text"]
        return [RawTable(origin, columns, [(number, [number, line.removesuffix("\r")]) for number, line in lines])]
    return [delimited.as_table(origin, text, options, report)]


def _lines(text: str) -> list[str]:
    """Split at one kind of line ending only, because a post may hold any other."""
    line_end = "\n" if "\n" in text else "\r"
    return text.removesuffix(line_end).split(line_end)


def _is_plain(text: str, options: ReadOptions) -> bool:
    """Return whether the file has no header. In running text, a space follows a comma."""
    rows = [re.split(r"[\t;|]|,(?! )", line.replace('"', "")) for line in _lines(text.lstrip()[:100_000])]
    first = {role_of(cell, options) for cell in rows[0]}
    spaced = header.header_score(rows[0][0].split(","), options)
    below_a_title = (header.header_score(cells, options) for cells in rows[: header.ROWS_SEARCHED])
    return "text" not in first and max(spaced, *below_a_title) < 2


def _fasttext(line: str) -> list[object]:
    """Split a line such as `__label__sport Some text` into its text and its labels."""
    line = cell_text(line)
    return [_FASTTEXT_LABEL.sub("", line), _FASTTEXT_LABEL.findall(line) or ""]


def labels_beside(path: Path) -> Path | None:
    """Return the file of a text file's labels: train_labels.txt for train_text.txt, and train.labels for train.txt."""
    if ending(path) not in (".txt", ".text"):
        return None
    names = [_TEXT_WORD.sub(word, path.name) for word in ("labels", "label")] + [f"{path.stem}.labels"]
    return next((file for file in map(path.with_name, names) if file != path and file.is_file()), None)


def _side_by_side(path: Path, texts: list[str], beside: Path, labels: list[str]) -> list[RawRow]:
    """Pair each text with the label on the same line of the file `beside`. Refuse files of different lengths."""
    while texts and not cell_text(texts[-1]) and not cell_text("".join(labels[len(texts) - 1 :])):
        texts.pop()
    if len(labels) < len(texts) or any(map(cell_text, labels[len(texts) :])):
        raise InputError(
            f"{path} has {counted(len(texts), 'line')} and {beside.name} has {len(labels):,}, so texts and labels "
            "cannot be matched. Look for a text that runs over two lines, or a missing label."
        )
    return [(number, row) for number, row in enumerate(zip(texts, labels, strict=False), 1) if not header.is_blank(row)]
