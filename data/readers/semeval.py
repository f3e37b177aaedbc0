"""Reads the SemEval-2023 Task 3 bundle, which has a folder for each language and a file for each article."""

import re
from collections.abc import Iterator
from pathlib import Path

from framing.data.corpus import SPLITS, Split
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.report import Report, setting
from framing.data.readers.decoding import read_text
from framing.data.readers.parts import Part
from framing.data.varieties import find_variety
from framing.data.wording import counted, quote

_ARTICLES = re.compile(r"(train|dev|test)-articles-subtask-(\d)")


def _article_folders(source: str) -> list[Path]:
    """Find the folders of articles. The source may be any level of the bundle, or the folder it was unpacked in."""
    root = Path(source).resolve()
    if _ARTICLES.fullmatch(root.name):
        return [root]
    for depth in ("", "*/", "*/*/", "*/data/*/"):
        found = [
            folder
            for folder in sorted(Path(source).glob(f"{depth}*-articles-subtask-?"))
            if _ARTICLES.fullmatch(folder.name) and folder.is_dir() and "__MACOSX" not in folder.parts
        ]
        if found:
            return found
    return []


def recognises(source: str) -> bool:
    return Path(source).is_dir() and bool(_article_folders(source))


def read(source: str, options: ReadOptions, report: Report) -> list[Part]:
    """Return a part, which is a named table, for each folder of articles. Those of other subtasks are skipped."""
    folders = _article_folders(source)
    wanted = [folder for folder in folders if folder.name.endswith(str(options.subtask))]
    if not wanted:
        other = 3 - options.subtask
        has_other = any(folder.name.endswith(str(other)) for folder in folders)
        fixes = [setting(f"To read subtask {other}", subtask=str(other))] if has_other else []
        raise InputError(f"{source} has no articles for subtask {options.subtask} (1 is genre, 2 framing).", *fixes)
    tables = {}
    for split in SPLITS:
        for folder in wanted:
            if folder.name.startswith(split):
                tables[folder] = _read_split(folder, split, options, report)
    if len(folders) > 1 or not _ARTICLES.fullmatch(Path(source).resolve().name):
        _check_for_orphan_label_files({folder.parent for folder in folders}, options.subtask, report)
    _rename_ids_shared_by_splits(list(tables.values()), report)
    parts = [Part(_listed(folder), [], table, stated=True) for folder, table in tables.items()]
    for folder in folders:
        if folder not in tables:
            parts.append(Part(_listed(folder), [], skipped=f"It belongs to subtask {folder.name[-1]}."))
    return parts


def _listed(folder: Path) -> str:
    return f"{folder.parent.absolute().name}/{folder.name}"


def _read_split(folder: Path, split: Split, options: ReadOptions, report: Report) -> RawTable:
    """Read one folder of articles with its file of labels. Only dev and test may come without that file."""
    name = folder.parent.absolute().name
    language = find_variety(name)
    if language is None and not options.language:
        report.fault("unknown language", str(folder.parent), "this folder's name is not a language. Rename it.")
    articles = {file.stem.removeprefix("article"): file for file in sorted(folder.glob("article*.txt"))}
    label_file = folder.with_name(folder.name.replace("articles", "labels") + ".txt")
    if not label_file.is_file() and split != "train":
        table = RawTable(str(folder), ["id", "text"], [], language=language, split=split)
        for number, (id_, file) in enumerate(articles.items()):
            table.rows.append((number, [id_, read_text(file, options, report)]))
            table.places[number] = str(file)
        return table

    table = RawTable(str(label_file), ["id", "text", "labels"], [], language=language, split=split)
    if not label_file.is_file():
        report.fault("missing labels", str(label_file), "this file is missing. Unpack the bundle again.")
        return table
    listed: dict[str, list[str]] = {}
    for line, id_, labels in _label_lines(label_file, options, report):
        if listed.get(id_) == labels:
            report.warn(f"{table.place(line)}: article {id_} is listed twice with the same labels, and is read once.")
            table.left_out["duplicate"] += 1
        elif id_ in listed:
            report.fault(
                "repeated id", table.place(line), f"article {id_} is listed above with other labels. Keep one."
            )
        elif id_ not in articles:
            missing = folder / f"article{id_}.txt"
            report.fault("missing article", table.place(line), f"{missing} is missing. Unpack the bundle again.")
        else:
            table.rows.append((line, [id_, read_text(articles[id_], options, report), labels]))
            table.places[line] = f"{table.place(line)} ({articles[id_].name})"
        listed.setdefault(id_, labels)
    for id_ in sorted(articles.keys() - listed.keys()):
        fix = "Add its line, or remove the article."
        report.fault("unlisted article", str(articles[id_]), f"this article has no line in {label_file.name}. {fix}")
    return table


def _label_lines(file: Path, options: ReadOptions, report: Report) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line number, the article's id and the sorted labels of each line in a file of labels."""
    for number, line in enumerate(re.split(r"\r*\n|\r", read_text(file, options, report)), 1):
        fields = cell_text(line).split(maxsplit=1)
        if fields:
            yield number, fields[0], sorted(filter(None, map(str.strip, "".join(fields[1:]).split(","))))


def _check_for_orphan_label_files(language_folders: set[Path], subtask: int, report: Report) -> None:
    """Report each file of labels whose folder of articles is missing."""
    for folder in sorted(language_folders):
        for split in SPLITS:
            articles = folder / f"{split}-articles-subtask-{subtask}"
            if (folder / f"{split}-labels-subtask-{subtask}.txt").is_file() and not articles.is_dir():
                report.fault("missing article", str(articles), "this folder is missing. Unpack the bundle again.")


def _rename_ids_shared_by_splits(tables: list[RawTable], report: Report) -> None:
    """Rename an id that two splits share. The later split keeps it, because submissions need it."""
    seen: set[tuple[str | None, object]] = set()
    for table in reversed(tables):
        shared = [i for i, (_, cells) in enumerate(table.rows) if (table.language, cells[0]) in seen]
        seen.update((table.language, cells[0]) for _, cells in table.rows)
        for index in shared:
            number, (id_, *rest) = table.rows[index]
            table.rows[index] = (number, [f"{id_}-{table.split}", *rest])
        if shared:
            report.warn(
                f"{table.origin}: a later split uses the id of {counted(len(shared), 'article')} here. "
                f"Both are kept, this one as {quote(str(table.rows[shared[0]][1][0]))}."
            )
