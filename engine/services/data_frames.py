"""Between pandas and the files and tables that everything else works with."""

import hashlib
from pathlib import Path

import pandas as pd

from framing.data.errors import InputError
from framing.engine.results.formats.submissions import Labelled, labelled_table
from framing.engine.results.table import Table, plain_value
from framing.engine.store.folder import replacing


def as_frame(table: Table) -> pd.DataFrame:
    table.check_fits_in_memory()
    fields = table.fields
    frame = pd.DataFrame(([plain_value(row.get(key)) for key in fields] for row in table.rows), columns=fields)
    frame.attrs = {"title": table.title, "notes": table.notes}
    return frame


def as_file(frame: pd.DataFrame, folder: Path) -> Path:
    """As JSON Lines, so that it is read exactly as a file is. A named index is a column."""
    if frame.empty or not frame.columns.is_unique:
        raise InputError("The DataFrame needs a row for each document, and another name for each column.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    rows = frame.reset_index(named) if named else frame
    try:
        content = rows.to_json(
            orient="records", lines=True, double_precision=15, date_format="iso", default_handler=str
        )
    except (OverflowError, ValueError) as error:
        raise InputError(f"The DataFrame holds a value that is no text, number or list: {error}.") from None
    path = folder / hashlib.sha256(content.encode()).hexdigest()[:24] / "DataFrame.jsonl"
    with replacing(path) as unfinished:
        unfinished.write_text(content, encoding="utf-8")
    return path


def beside(frame: pd.DataFrame, labelled: Labelled) -> pd.DataFrame:
    """The frame that was labelled, with its own index, order and columns, and the predictions after them."""
    if len(labelled.rows) != len(frame):
        raise InputError("These settings drop or add rows, so the labels cannot stand beside yours. Label a file.")
    rows = {(row["language"], row["id"]): row for row in labelled_table(labelled).rows}
    names = ["predicted", *(f"p_{label}" for label in labelled.labels), "predicted_labels"]
    kept = frame.rename(columns={name: f"input_{name}" for name in names})
    result = kept.assign(
        **{name: pd.Series([plain_value(rows[key][name]) for key in labelled.rows]).array for name in names}
    )
    result.attrs["notes"] = labelled.scores
    return result
