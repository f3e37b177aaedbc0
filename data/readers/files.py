"""A file, or a folder of files whose names give languages and splits."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.languages import find_language
from framing.data.options import ReadOptions
from framing.data.parsing.columns import has_column
from framing.data.parsing.names import SPLIT_NAMES, codes_in_parallel, language_in, language_of, split_in, words_in
from framing.data.parsing.raw_table import RawTable, Reading
from framing.data.parsing.report import Report
from framing.data.readers.lines import labels_beside
from framing.data.readers.packing import ending, is_packed, stem
from framing.data.wording import some

FileReader = Callable[[Path, ReadOptions, Report], list[RawTable]]


def read_file(path: Path, readers: Mapping[str, FileReader], options: ReadOptions, report: Report) -> Reading:
    if ending(path) not in readers:
        raise InputError(
            f"{path} is not in a format that can be read. Unpack it if it is an archive, "
            f"or save it as one of: {', '.join(readers)}."
        )
    tables = readers[ending(path)](path, options, report)
    for table in tables:
        table.split = table.split or split_in([stem(path)])
        if not (table.language or options.language or has_column(table, "language", options)):
            # The folder of de/train.tsv is a language. That of any other file may only look like one.
            by_folder = language_of(path.absolute().parent.name) if table.split else None
            table.language = language_in([stem(path)]) or by_folder
            if table.language:
                report.warn(f"{path} is read as {table.language}, from its path. If not so, use --set language=CODE.")
    return Reading(tables)


def read_folder(folder: Path, readers: Mapping[str, FileReader], options: ReadOptions, report: Report) -> Reading:
    found = list(_data_files(folder, readers))
    paired = {file: labels for file in found if (labels := labels_beside(file))}
    unpacked = {(file.parent, stem(file)) for file in found if not is_packed(file)}
    names = {
        file: [*file.relative_to(folder).parts[:-1], stem(file)]
        for file in found
        if file not in paired.values() and not (is_packed(file) and (file.parent, stem(file)) in unpacked)
    }
    trusted = codes_in_parallel(names.values())
    hints = {file: (language_in(parts, trusted), split_in(parts)) for file, parts in names.items()}
    self_named = {f for f in names if f in paired or language_in([stem(f)], trusted) or split_in([stem(f)])}
    files = _corpus_files([file for file in hints if any(hints[file])] or hints, self_named)
    if not files:
        raise InputError(f"{folder} holds no corpus: no SemEval articles, and no table in {', '.join(readers)}.")
    if skipped := [str(file.relative_to(folder)) for file in hints if file not in files]:
        report.warn(f"Skipped, since their names give neither a language nor a split: {some(skipped)}.")
    limits.check_size(folder, size=sum(file.stat().st_size for file in files))

    tables = []
    for file in files:
        language, split = hints[file]
        _note_conflicts(file, names[file], hints[file], trusted, report)
        for table in readers[ending(file)](file, options, report):
            table.split = table.split or split
            table.language = table.language or language
            if not (table.language or options.language):
                table.language = language_of(folder.resolve().name)
            tables.append(table)
    unsplit = [table.origin for table in tables if not (table.split or has_column(table, "split", options))]
    if 0 < len(unsplit) < len(tables):
        report.warn(f"Read as training data, since they name no split: {some(unsplit)}.")
    return Reading(tables)


def _corpus_files(files: Collection[Path], self_named: Collection[Path]) -> list[Path]:
    """Beside train.csv, a file such as all.csv or info.json is no part of the corpus; nor is a README.txt anywhere."""
    settled = {file.parent for file in self_named}
    plain = (".txt", ".text")
    return [file for file in files if file in self_named or (file.parent not in settled and ending(file) not in plain)]


def _note_conflicts(
    file: Path, names: Sequence[str], taken: Sequence[str | None], trusted: Collection[str], report: Report
) -> None:
    languages: set[str | None] = {find_language(language_in([name], trusted) or "") for name in names}
    splits: set[str | None] = {SPLIT_NAMES.get(word) for name in names for word in words_in(name)}
    for found, chosen in zip((languages, splits), taken, strict=True):
        if len(named := sorted(filter(None, found))) > 1:
            report.warn(
                f"The path of {file} names {' and '.join(named)}. It is read as {chosen or 'neither'}. "
                "If that is wrong, rename it or move it away."
            )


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
            if not name.startswith((".", "~$")) and ending(Path(name)) in readers:
                yield Path(parent, name)
