"""Parquet files, and folders that `datasets` saved."""

from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.names import language_in, named_parts, split_in
from framing.data.parsing.raw_table import RawTable, Reading
from framing.data.parsing.report import Report
from framing.data.progress_bars import lock_by_thread
from framing.data.wording import quote


def read_parquet(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.check_size(path, size=sum(group.total_byte_size for group in groups), rows=file.metadata.num_rows)
            return [arrow_table(str(path), file.read())]
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Download or save it again.") from None


def arrow_table(origin: str, data: Any, features: Any = None) -> RawTable:
    """Class numbers become their names, where `datasets` recorded them."""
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
    columns = []
    for name, column in zip(data.column_names, data.columns, strict=True):
        feature = (features or {}).get(name)
        classes = getattr(getattr(feature, "feature", feature), "names", None)
        cells = column.to_pylist()
        columns.append([_class_names(cell, classes) for cell in cells] if classes else cells)
    return RawTable(origin, list(data.column_names), list(enumerate(zip(*columns, strict=True), 1)), "row")


def _class_names(cell: object, classes: list[str]) -> object:
    if isinstance(cell, list):
        return [_class_names(item, classes) for item in cell]
    if not isinstance(cell, int) or cell >= len(classes):
        return cell
    return classes[cell] if cell >= 0 else None


def is_saved_dataset(source: str) -> bool:
    folder = Path(source)
    return (folder / "dataset_dict.json").is_file() or all(
        (folder / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def read_saved_dataset(source: str, options: ReadOptions, report: Report) -> Reading:
    import datasets

    lock_by_thread()
    try:
        saved = datasets.load_from_disk(source)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} cannot be read as a saved data set ({error}). Save it again.") from None
    folder = Path(source).absolute().name
    parts = saved if isinstance(saved, datasets.DatasetDict) else {folder: saved}
    tables = []
    for name, part in parts.items():
        table = arrow_table(f"{source}, split {quote(name)}", part.with_format("arrow")[:], part.features)
        table.split, table.language = split_in([name]), language_in([name])
        tables.append(table)
    return Reading(named_parts(tables, report))
