"""Reads Parquet files, and folders that `datasets` saved to disk."""

from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.layouts import in_rows
from framing.data.parsing.raw_table import RawTable, Withheld
from framing.data.parsing.report import Report
from framing.data.progress_bars import lock_by_thread
from framing.data.readers.parts import Part
from framing.data.wording import quote


def read_parquet(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    import pyarrow
    import pyarrow.parquet

    report.paths.append(path)
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.check_size(path, size=sum(group.total_byte_size for group in groups), rows=file.metadata.num_rows)
            return [arrow_table(str(path), file.read())]
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Download or save it again.") from None


def arrow_table(origin: str, data: Any, features: Any = None) -> RawTable:
    """Turn an Arrow table into a raw one. Class numbers become their names, where `datasets` recorded them."""
    limits.check_size(origin, size=data.nbytes, rows=data.num_rows)
    if features is None and b"huggingface" in (data.schema.metadata or {}):
        from datasets import Features

        try:
            features = Features.from_arrow_schema(data.schema)
        except (ValueError, TypeError, KeyError) as error:
            cause = str(error).partition(". ")[0]
            raise InputError(
                f"{origin} describes its columns in a way that datasets cannot read ({cause}). "
                "Upgrade it with pip install --upgrade datasets, or save the file as CSV."
            ) from None
    columns = [column.to_pylist() for column in data.columns]
    table = RawTable(origin, list(data.column_names), list(enumerate(zip(*columns, strict=True), 1)), "row")
    name_classes(table, features or {})
    return table


def name_classes(table: RawTable, features: Any, *, numbers_are_text: bool = False) -> None:
    """Replace class numbers by the names in `features`. In a CSV file, the numbers are text."""
    for column, name in enumerate(table.columns):
        feature = features.get(name)
        classes = getattr(getattr(feature, "feature", feature), "names", None)
        if not classes:
            continue
        for index, (number, cells) in enumerate(table.rows):
            cell = cells[column]
            if numbers_are_text and isinstance(cell, str) and cell.removeprefix("-").isdecimal():
                cell = int(cell)
            table.rows[index] = (number, [*cells[:column], _class_names(cell, classes), *cells[column + 1 :]])


def _class_names(cell: object, classes: list[str]) -> object:
    if isinstance(cell, list):
        return [_class_names(item, classes) for item in cell]
    if not isinstance(cell, int) or cell >= len(classes):
        return cell
    return classes[cell] if cell >= 0 else Withheld()


def is_saved_dataset(source: str) -> bool:
    folder = Path(source)
    return (folder / "dataset_dict.json").is_file() or all(
        (folder / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def read_saved_dataset(source: str, options: ReadOptions, report: Report) -> list[Part]:
    """Read a folder that `save_to_disk` wrote, and return a part, which is a named table, for each split."""
    import datasets

    lock_by_thread()
    try:
        saved = datasets.load_from_disk(source)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} cannot be read as a saved data set ({error}). Save it again.") from None
    report.paths += sorted(path for path in Path(source).rglob("*") if path.suffix in (".arrow", ".json"))
    splits = saved if isinstance(saved, datasets.DatasetDict) else {Path(source).absolute().name: saved}
    parts = []
    for name, split in splits.items():
        table = arrow_table(f"{source}, split {quote(name)}", split.with_format("arrow")[:], split.features)
        parts.append(Part(str(name), [str(name)], in_rows(table, options, report)))
    return parts
