"""Opens a file, or every file of a folder, with the reader for its ending, and hands the tables over as parts.

A part is a file, or one table in a file, with the names that may give its language and split. `parts.py` and
`doubts.py` later decide which parts belong to the corpus.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.languages import language_name
from framing.data.options import ReadOptions
from framing.data.parsing.columns import has_column
from framing.data.parsing.layouts import in_rows
from framing.data.parsing.names import language_in, language_of, split_in
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report
from framing.data.readers.decoding import ending, is_packed, stem
from framing.data.readers.lines import labels_beside
from framing.data.readers.parts import NOT_MATCHED, Part
from framing.data.readers.patterns import INNER, Patterns

FileReader = Callable[[Path, ReadOptions, Report], list[RawTable]]
Readers = Mapping[str, FileReader]

_DOCUMENTATION = re.compile(r"(readme|licen[cs]e|copying|changelog|citation|notice|requirements)\b.*", re.IGNORECASE)


def read_file(path: Path, readers: Readers, options: ReadOptions, report: Report) -> list[Part]:
    """Read a source that is a single file. Its name, or its folder's, may give its language and split."""
    if ending(path) not in readers:
        raise InputError(
            f"{path} is not in a format that can be read. Unpack it if it is an archive, "
            f"or save it as one of: {', '.join(readers)}."
        )
    parts = parts_in(path, path.name, [], readers[ending(path)], options, report)
    split = split_in([stem(path)])
    # The folder of de/train.tsv is a language. That of any other file may only look like one.
    language = language_in([stem(path)]) or (language_of(path.absolute().parent.name) if split else None)
    for part in parts:
        if part.table is None:
            continue
        part.table.split = split
        has_language = options.language or language_in(part.names) or has_column(part.table, "language", options)
        if language and not has_language and not options.files:
            report.warn(
                f"The texts of {path} are taken to be in {language_name(language)} ({language}), because of its path. "
                "The setting language overrules that."
            )
        if not has_language:
            part.table.language = language
    return parts


def read_folder(
    folder: Path, readers: Readers, options: ReadOptions, report: Report, without: Collection[Path] = ()
) -> list[Part]:
    """Return a part for every file but those in `without`. Files that the setting `files` rules out are not opened."""
    files = [file for file in _files_in(folder) if file.absolute() not in without]
    paths = {file: file.relative_to(folder).as_posix() for file in files}
    reasons = _reasons_not_to_open(files, readers)
    patterns = Patterns(options.files, options.language_map)
    if without or not all(pattern.skips for pattern in patterns.patterns):
        reasons = {file: NOT_MATCHED for file in files if not patterns.may_read(paths[file])} | reasons
    limits.check_size(folder, size=sum(file.stat().st_size for file in files if file not in reasons))

    parts = []
    for file in files:
        names = [*file.relative_to(folder).parts[:-1], stem(file)]
        if file in reasons:
            parts.append(Part(paths[file], names, skipped=reasons[file]))
        else:
            parts += parts_in(file, paths[file], names, readers[ending(file)], options, report)
    if not options.language and not any(language_in(part.names) for part in parts if part.table):
        for table in (part.table for part in parts if part.table):
            table.language = language_of(folder.resolve().name)
    return parts


def parts_in(
    file: Path, path: str, names: list[str], reader: FileReader, options: ReadOptions, report: Report
) -> list[Part]:
    """Read one file. Its faults, and any error, are kept with its parts until it is known whether it belongs."""
    own = Report(report.source, skip_bad_rows=report.skip_bad_rows)
    own.bytes_unpacked = report.bytes_unpacked
    try:
        tables = [in_rows(table, options, own) for table in reader(file, options, own)]
    except InputError as error:
        return [Part(path, names, error=error)]
    except OSError as error:
        return [Part(path, names, error=unreadable(error, str(file)))]
    report.bytes_unpacked = own.bytes_unpacked
    parts = []
    for table in tables:
        inner_path = f"{path}{INNER}{'/'.join(table.inner_names)}" if len(tables) > 1 else path
        parts.append(Part(inner_path, [*names, *table.inner_names], table, report=own, skipped=table.skipped))
    return parts


def unreadable(error: OSError, source: str) -> InputError:
    cause = error.strerror or error
    return InputError(f"{error.filename or source} cannot be read ({cause}). Check the path and its rights.")


def _reasons_not_to_open(files: Collection[Path], readers: Readers) -> dict[Path, str]:
    """Return the files that are not to be read as tables, each with the sentence that tells the user why."""
    reasons = {}
    unpacked = {(file.parent, stem(file), ending(file)) for file in files if not is_packed(file)}
    for file in files:
        if _DOCUMENTATION.fullmatch(file.name):
            reasons[file] = "It is documentation."
        elif ending(file) not in readers:
            reasons[file] = "It is not in a format that can be read."
        elif is_packed(file) and (file.parent, stem(file), ending(file)) in unpacked:
            reasons[file] = "It is also there unpacked."
    for file in files:
        labels = labels_beside(file)
        if labels:
            reasons[labels] = f"It holds the labels of {file.name}, and is read with that."
    return reasons


def _files_in(folder: Path) -> Iterator[Path]:
    """Walk a folder, past what systems and editors hide in it, such as .git, __MACOSX and Excel's lock files."""

    def refuse(error: OSError) -> None:
        raise error

    entries = 0
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        entries += len(folders) + len(files)
        if entries > limits.MAX_FILES:
            raise InputError(f"{folder} holds over {limits.MAX_FILES:,} files. Give the corpus's own folder or file.")
        for name in sorted(files):
            if not name.startswith((".", "~$")) and Path(parent, name).is_file():
                yield Path(parent, name)
