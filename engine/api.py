"""Runs studies and reads their results from Python.

This module does not load torch, since training and labelling run in processes of their own.

`db` is the database: by default $FRAMING_DB, or ./runs.db. Bad input raises `InputError`, with the message that the
command would print. What a command warns of comes as a `UserWarning`.
"""

import hashlib
import operator
import os
import sqlite3
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.engine.results.formats.submissions import Labelled, labelled_table
from framing.engine.results.table import Table, plain_value
from framing.engine.services import design, figures, history, status, tables, waiting
from framing.engine.services.on_finish import run_when_finished
from framing.engine.services.predict import predict as label_texts
from framing.engine.services.study_files import load_study
from framing.engine.store.database import Database
from framing.engine.store.folder import replacing
from framing.engine.study.definition import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["InputError", "figure", "predict", "run", "runs", "table"]

_Path = str | os.PathLike[str]
_Ids = int | Iterable[int] | None


def run(
    data: _Path | pd.DataFrame | None = None,
    *,
    study_file: _Path | None = None,
    preset: str | None = None,
    model: _Path | None = None,
    name: str | None = None,
    order: str | Sequence[str] | None = None,
    arms: str | Sequence[str] | None = None,
    seeds: int | str | None = None,
    first_seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    detach: bool = False,
    db: _Path | None = None,
) -> int:
    """Train a study as `framing-tui run` does, wait for it unless `detach`, and return its id.

    `order` is one, such as "en,fr,de" or "williams", or a list of them. `seeds` is a number, or a range such as "5..20"
    to train until the question is decided. Interrupting the wait stops no training.
    """
    with _opened(db, may_be_new=True) as database:
        source = _as_file(data, database.folder.corpora) if isinstance(data, pd.DataFrame) else data
        given = {**({"model": model} if model else {}), **(settings or {})}
        values = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in given.items()}
        fields = {"data": source and os.fspath(source), "preset": preset, "name": name, "orders": order, "arms": arms}
        study = load_study(Path(study_file)) if study_file else Study()
        plan = design.make_plan(study.overridden(values, sweep, seeds=seeds, first_seed=first_seed, **fields))
        _warn(design.preview_of(database, plan).warnings)
        last_notice, study_id = status.newest_notice_id(database), design.launch(database, plan, agreed=True)
        run_when_finished(database, study_id)
        if not detach:
            for _ in waiting.follow_study(database, study_id, last_notice):
                pass
            halted = [one for one in history.study_runs(database, study_id) if one.status != "done"]
            _warn(dict.fromkeys(f"Study {study_id} has {one.status} runs. {one.error}".strip() for one in halted))
        return study_id


def runs(*, study: _Ids = None, db: _Path | None = None) -> pd.DataFrame:
    """The runs of these studies, or all, with the fields of `framing-tui runs --json`."""
    with _opened(db) as database:
        studies: list[int | None] = [*sorted(set(_ids(study)))] or [None]
        listed = [one for study_id in studies for one in history.listed_runs(database, study_id)]
        return pd.DataFrame(listed, columns=list(history.RUN_FIELDS))


def table(
    name: str,
    *,
    study: _Ids = None,
    run: _Ids = None,
    baseline: int | None = None,
    metric: str | None = None,
    a: str | None = None,
    b: str | None = None,
    effect: float | Sequence[float] = (),
    db: _Path | None = None,
) -> pd.DataFrame:
    """A table of `framing-tui table`, with the CSV's fields. Its caveats are in `attrs["notes"]`."""
    with _opened(db) as database:
        sizes = list(effect) if isinstance(effect, Iterable) else [effect]
        if not all(isinstance(size, Real) for size in sizes) or not all(isinstance(s, str | None) for s in (a, b)):
            raise InputError('effect takes numbers of points, and a and b take words such as "arm=ordered".')
        options: dict[str, Any] = {"metric": metric, "a": a, "b": b, "effect": sizes}
        chosen = None if run is None else _ids(run)
        built = tables.build_table(
            database, name, _ids(study), run_ids=chosen, baseline=next(iter(_ids(baseline)), None), **options
        )
        _warn(built.warnings)
        return _as_frame(built)


def figure(
    name: str,
    *,
    study: _Ids = None,
    run: _Ids = None,
    metric: str | None = None,
    a: str | None = None,
    b: str | None = None,
    width: str | None = None,
    caption: bool = False,
    db: _Path | None = None,
) -> "Figure":
    """Draw a figure, to change further or to save with `savefig`. Its attribute `caption` is the text to paste."""
    with _opened(db) as database:
        run_ids = None if run is None else _ids(run)
        request = figures.FigureRequest(name, _ids(study), run_ids, metric, a, b, width, caption)
        drawn = figures.make_figure(database, request)
        _warn([*drawn.warnings, *drawn.caveats])
        return drawn.figure


def predict(
    run: int | Iterable[int],
    data: _Path | pd.DataFrame,
    *,
    settings: Mapping[str, Any] | None = None,
    coarse: bool = False,
    db: _Path | None = None,
) -> pd.DataFrame:
    """Label texts with a run, or with several fused.

    A file gives the fields of `framing-tui predict`. A DataFrame comes back with its own index and columns, followed
    by `predicted`, each `p_LABEL` and `predicted_labels`. Scores against any gold labels are in `attrs["notes"]`.
    """
    with _opened(db) as database, tempfile.TemporaryDirectory() as folder:
        if not _ids(run):
            raise InputError("Name a run to label with. The function runs lists them.")
        source = _as_file(data, Path(folder)) if isinstance(data, pd.DataFrame) else data
        path = os.fspath(source)
        try:
            labelled = label_texts(database, _ids(run), path, settings or {}, lambda *_: None, coarse=coarse)
        except InputError as error:
            if isinstance(data, pd.DataFrame):  # The user has never seen its temporary file.
                error.text = error.text.replace(path, "The DataFrame")
            raise
        _warn(labelled.warnings)
        if isinstance(data, pd.DataFrame):
            return _with_labels(data, labelled)
        return _as_frame(labelled_table(labelled))


@contextmanager
def _opened(given: _Path | None, may_be_new: bool = False) -> Iterator[Database]:
    path = Path(given or os.environ.get("FRAMING_DB") or "runs.db")
    if not (may_be_new or path.expanduser().exists()):
        raise InputError(f"There is no database {path}. Check its path, or train a study first.")
    try:
        with closing(Database(path)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        check = RunCommand("doctor", purpose="To check it and its disk")
        raise InputError(f"The database failed: {error}.", check) from None


def _ids(given: Any) -> list[int]:
    """Accept NumPy's integers too. An empty list is refused, as it more likely comes from a filter than means "all"."""
    if given is None:
        return []
    with suppress(TypeError):
        ids = [operator.index(one) for one in (given if isinstance(given, Iterable) else [given])]
        if ids:
            return ids
    raise InputError(f"{given!r} is not an id. Give a whole number, or a list of one or more.")


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(str(message), stacklevel=3)


def _as_frame(table: Table) -> pd.DataFrame:
    table.check_fits_in_memory()
    fields = table.fields
    frame = pd.DataFrame(([plain_value(row.get(key)) for key in fields] for row in table.rows), columns=fields)
    frame.attrs = {"title": table.title, "notes": [str(note) for note in table.notes]}
    return frame


def _as_file(frame: pd.DataFrame, folder: Path) -> Path:
    """Write the frame as JSON Lines, so that it is read exactly as a file is. A named index counts as a column."""
    if frame.empty or not frame.columns.is_unique:
        raise InputError("The DataFrame needs a row for each document, and no two columns may have one name.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    rows = frame.reset_index(named) if named else frame
    try:
        content = rows.to_json(
            orient="records", lines=True, double_precision=15, date_format="iso", default_handler=str
        )
    except (OverflowError, ValueError) as error:
        raise InputError(f"The DataFrame holds a value that is not a text, a number or a list: {error}.") from None
    path = folder / hashlib.sha256(content.encode()).hexdigest()[:24] / "DataFrame.jsonl"
    with replacing(path) as unfinished:
        unfinished.write_text(content, encoding="utf-8")
    return path


def _with_labels(frame: pd.DataFrame, labelled: Labelled) -> pd.DataFrame:
    """Return the frame with its own index, order and columns, followed by the predictions."""
    if len(labelled.rows) != len(frame):
        raise InputError(
            "These settings drop or add rows, so the labels cannot be added to your DataFrame. Label a file instead."
        )
    rows = {(row["language"], row["id"]): row for row in labelled_table(labelled).rows}
    names = ["predicted", *(f"p_{label}" for label in labelled.labels), "predicted_labels"]
    kept = frame.rename(columns={name: f"input_{name}" for name in names})
    result = kept.assign(
        **{name: pd.Series([plain_value(rows[key][name]) for key in labelled.rows]).array for name in names}
    )
    result.attrs["notes"] = [str(note) for note in labelled.scores]
    return result
