"""The registry of readers. A new format is a module here, and a line in one of the two tables."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import Reading
from framing.data.parsing.report import Report
from framing.data.readers import arrow, delimited, demo, files, hub, json_records, lines, semeval, spreadsheet

# Sources that are known by their name or layout: (does it recognise the source?, its reader). The first one reads.
SOURCE_READERS: tuple[tuple[Callable[[str], bool], Callable[[str, ReadOptions, Report], Reading]], ...] = (
    (demo.recognises, demo.read),
    (hub.recognises, hub.read),
    (arrow.is_saved_dataset, arrow.read_saved_dataset),
    (semeval.recognises, semeval.read),
)

# Files, alone or in folders, by their ending.
FILE_READERS: dict[str, files.FileReader] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), delimited.read),
    **dict.fromkeys((".txt", ".text", ".train", ".valid", ".dev", ".test"), lines.read),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_records.read),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), spreadsheet.read),
    ".parquet": arrow.read_parquet,
}
_OF_UNLABELLED = FILE_READERS | dict.fromkeys((".txt", ".text"), partial(lines.read, labelled=False))


def read_source(source: str, options: ReadOptions, report: Report, *, labelled: bool = True) -> Reading:
    readers = FILE_READERS if labelled else _OF_UNLABELLED
    if not source.strip():
        raise InputError("No corpus is named. Give a file, a folder, hf:NAME or demo.")
    try:
        source = str(Path(source).expanduser()) if source.startswith("~") else source
        for recognises, read in SOURCE_READERS:
            if recognises(source):
                return read(source, options, report)
        path = Path(source)
        if path.is_dir():
            return files.read_folder(path, readers, options, report)
        if path.is_file():
            return files.read_file(path, readers, options, report)
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            path.stat()  # from Python 3.14 the two tests above hide a lack of rights
    except OSError as error:
        cause = error.strerror or error
        raise InputError(
            f"{error.filename or source} cannot be read ({cause}). Check the path and its rights."
        ) from None
    raise InputError(f"{source} is not a file or a folder. Check the path; a Hub data set is given as hf:NAME.")
