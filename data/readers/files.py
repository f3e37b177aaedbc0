"""A file, or a folder of files whose names give languages and splits."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import has_column
from framing.data.parsing.names import language_in, language_of, split_in
from framing.data.parsing.raw_table import RawTable, Reading
from framing.data.parsing.report import Report
from framing.data.wording import some

FileReader = Callable[[Path, ReadOptions, Report], list[RawTable]]


def read_file(path: Path, readers: Mapping[str, FileReader], options: ReadOptions, report: Report) -> Reading:
    if path.suffix.lower() not in readers:
        raise InputError(
            f"{path} is not in a format that can be read. Unpack it if it is an archive, "
            f"or save it as one of: {', '.join(readers)}."
        )
    tables = readers[path.suffix.lower()](path, options, report)
    for table in tables:
        table.split = table.split or split_in([path.stem])
        if not (table.language or options.language or has_column(table, "language", options)):
            # The folder of de/train.tsv is a language. That of any other file may only look like one.
            by_folder = language_of(path.absolute().parent.name) if table.split else None
            table.language = language_in([path.stem]) or by_folder
            if table.language:
                report.warn(f"{path} is read as {table.language}, from its path. If not so, use --set language=CODE.")
    return Reading(tables)


def read_folder(folder: Path, readers: Mapping[str, FileReader], options: ReadOptions, report: Report) -> Reading:
    names = {file: [*file.relative_to(folder).parts[:-1], file.stem] for file in _data_files(folder, readers)}
    hints = {file: (language_in(parts), split_in(parts)) for file, parts in names.items()}
    files = _corpus_files(hints, named=[file for file in hints if any(hints[file])])
    if not files:
        raise InputError(f"{folder} holds no corpus: no SemEval articles, and no table in {', '.join(readers)}.")
    if skipped := [str(file.relative_to(folder)) for file in hints if file not in files]:
        report.warn(f"Skipped, since their names give neither a language nor a split: {some(skipped)}.")
    limits.check_size(folder, size=sum(file.stat().st_size for file in files))

    tables = []
    for file in files:
        language, split = hints[file]
        for table in readers[file.suffix.lower()](file, options, report):
            table.split = table.split or split
            table.language = table.language or language
            if not (table.language or options.language):
                table.language = language_of(folder.resolve().name)
            tables.append(table)
    unsplit = [table.origin for table in tables if not (table.split or has_column(table, "split", options))]
    if 0 < len(unsplit) < len(tables):
        report.warn(f"Read as training data, since they name no split: {some(unsplit)}.")
    return Reading(tables)


def _corpus_files(files: Collection[Path], named: Collection[Path]) -> list[Path]:
    """Beside train.csv, a file such as all.csv or info.json is no part of the corpus; nor is a README.txt anywhere."""
    self_named = {file for file in named if language_in([file.stem]) or split_in([file.stem])}
    settled = {file.parent for file in self_named}
    return [
        file
        for file in named or files
        if file in self_named or (file.parent not in settled and file.suffix.lower() != ".txt")
    ]


def _data_files(folder: Path, readers: Mapping[str, FileReader]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    entries = 0
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        entries += len(folders) + len(files)
        if entries > limits.MAX_FILES:
            raise InputError(f"{folder} holds over {limits.MAX_FILES:,} files. Give the corpus's own folder or file.")
        for name in sorted(files):
            if not name.startswith((".", "~$")) and Path(name).suffix.lower() in readers:
                yield Path(parent, name)
