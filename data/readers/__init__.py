"""Finds the reader for a source. A new file format is a module in this folder, and a line in `FILE_READERS`."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from framing.data.corpus import DEMO
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES, GENRES
from framing.data.parsing.raw_table import Reading
from framing.data.parsing.report import Report
from framing.data.readers import arrow, delimited, folders, hub, json_records, lines, semeval, spreadsheet
from framing.data.readers.doubts import choose_tables
from framing.data.readers.parts import Part

DEMO_NOTICE = "The demo corpus is model-written and model-labelled: it is for trying the tool, not for findings."

FILE_READERS: dict[str, folders.FileReader] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), delimited.read),
    **dict.fromkeys((".txt", ".text", ".train", ".valid", ".dev", ".test"), lines.read),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_records.read),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), spreadsheet.read),
    ".parquet": arrow.read_parquet,
}
_OF_UNLABELLED = FILE_READERS | dict.fromkeys((".txt", ".text"), partial(lines.read, labelled=False))


def read_source(source: str, options: ReadOptions, report: Report, *, labelled: bool = True) -> Reading:
    """Return the tables that make up a corpus. Unless `labelled`, a .txt file may be a list of bare texts."""
    if not source.strip():
        raise InputError("No corpus is named. Give a file, a folder, hf:NAME or demo.")
    reading = Reading([])
    try:
        source = str(Path(source).expanduser()) if source.startswith("~") else source
        if source == DEMO:
            parts, reading = _demo(report), Reading([], FRAMES, "multi-label", DEMO_NOTICE)
        elif semeval.recognises(source):
            parts = semeval.read(source, options, report)
            reading = (
                Reading([], FRAMES, "multi-label") if options.subtask == 2 else Reading([], GENRES, "single-label")
            )
        else:
            parts = _parts_of(source, FILE_READERS if labelled else _OF_UNLABELLED, options, report)
    except OSError as error:
        raise folders.unreadable(error, source) from None
    reading.tables = choose_tables(parts, options, report, labelled=labelled)
    if not reading.tables and Path(source).is_dir() and not arrow.is_saved_dataset(source):
        raise InputError(f"{source} holds no corpus: no SemEval articles, and no table in {', '.join(FILE_READERS)}.")
    return reading


def _demo(report: Report) -> list[Part]:
    files = sorted((Path(__file__).parent.parent / "demo").glob("*.tsv"))
    return [Part(file.name, [], delimited.read(file, ReadOptions(), report)[0], stated=True) for file in files]


def _parts_of(source: str, readers: folders.Readers, options: ReadOptions, report: Report) -> list[Part]:
    """Read a source with the reader for its kind. A part is one file or table, which may yet be left out."""
    if source.startswith(hub.PREFIX):
        return hub.read_hub(source, readers, options, report)
    if arrow.is_saved_dataset(source):
        return arrow.read_saved_dataset(source, options, report)
    path = Path(source)
    if path.is_dir():
        read = hub.read_card if hub.has_card(path, options) else folders.read_folder
        return read(path, readers, options, report)
    if path.is_file():
        return folders.read_file(path, readers, options, report)
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        path.stat()  # from Python 3.14, the two tests above hide a lack of rights
    raise InputError(f"{source} is not a file or a folder. Check the path; a Hub data set is given as hf:NAME.")
