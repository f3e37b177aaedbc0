"""Lists past studies and runs with their scores, and stores the names, notes and tags that users give them.

History is a list of lines: each study's heading, a line for each of its configurations (runs that differ in their seed
alone), and beneath that a line for each seed. `history_filter.py` decides which lines there are, as ids. This module
reads what they show, for a screenful at a time.

`framing-tui runs` and the dashboard's first paint import this module. So whatever needs numpy or pydantic, as scores
and settings do, is imported only where it is used.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from framing.data.errors import InputError
from framing.engine.metrics import Metric, metric_title
from framing.engine.store import history, reads, weights
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, RunRecord, Status, StudyRecord
from framing.engine.study.steps import PILOT_SEED

if TYPE_CHECKING:
    from framing.engine.results.run_scores import RunScore, RunScores

RUN_FIELDS = (
    *("id", "study", "name", "arm", "order", "seed", "status", "pid", "system", "model", "error", "pinned"),
    *("tags", "pruned", "drift"),
)

Key = tuple[int, tuple[int, ...], bool]


class Entry(NamedTuple):
    """Names one line of History."""

    study: int
    runs: tuple[int, ...] = ()
    """A study's heading has no runs. Any other line has the seeds of a configuration, or one of them."""
    is_seed: bool = False
    """Whether it is one seed beneath its configuration's line."""

    @property
    def key(self) -> Key:
        """Return what identifies the line even after seeds have been added to it."""
        return self.study, self.runs[:1], self.is_seed


class StudyLine(NamedTuple):
    study: StudyRecord
    counts: Counter[Status]

    @property
    def active(self) -> bool:
        return any(self.counts[status] for status in ACTIVE)


class RunLine(NamedTuple):
    runs: tuple[RunRecord, ...]
    pruned: int
    """How many of the runs have lost their final weights."""
    drift: str
    """Says so if a run's weights were rebuilt and are not the ones that were scored."""

    @property
    def run(self) -> RunRecord:
        return self.runs[0]


def page(db: Database, entries: Sequence[Entry]) -> dict[Entry, StudyLine | RunLine]:
    """Read what these lines show. A line that has been deleted meanwhile is left out."""
    lines: dict[Entry, StudyLine | RunLine] = {}
    studies = history.existing_studies(db, [entry.study for entry in entries if not entry.runs])
    counts = reads.status_counts_by_study(db, studies)
    for study_id, study in studies.items():
        lines[Entry(study_id)] = StudyLine(study, counts[study_id])

    found = reads.existing_runs(db, {run_id for entry in entries for run_id in entry.runs})
    runs = {run.id: run for run in found}
    pruned = set(weights.pruned_runs(db, found))
    drifts = _drifts(db, found)
    for entry in entries:
        if entry.runs and all(run_id in runs for run_id in entry.runs):
            drift = " ".join(drifts[run_id] for run_id in entry.runs if run_id in drifts)
            own = tuple(runs[run_id] for run_id in entry.runs)
            lines[entry] = RunLine(own, len(pruned.intersection(entry.runs)), drift)
    return lines


def listed_runs(db: Database, study_id: int | None) -> list[dict[str, Any]]:
    """Return one study's runs, or all, with the fields of `runs --json`."""
    runs = reads.runs(db) if study_id is None else study_runs(db, study_id)
    pruned = set(weights.pruned_runs(db, runs))
    drifts = _drifts(db, runs)
    rows = []
    for run in runs:
        row = {name: getattr(run, name, None) for name in RUN_FIELDS}
        row["order"] = ",".join(run.order)
        row["tags"] = list(run.tags)
        row["pruned"] = run.id in pruned
        row["drift"] = drifts.get(run.id, "")
        rows.append(row)
    return rows


def _drifts(db: Database, runs: Sequence[RunRecord]) -> dict[int, str]:
    last_stages = reads.drifted_ends(db, [run.id for run in runs])
    if not last_stages:
        return {}
    from framing.engine.results.notes import drift_notes

    return {run_id: " ".join(drift_notes(run_id, stage)) for run_id, stage in last_stages.items()}


def find_study(db: Database, study_id: int | None) -> StudyLine:
    """Return the study with this id, or else the newest."""
    study = reads.study(db, study_id)
    return StudyLine(study, reads.status_counts(db, study.id))


def all_studies(db: Database) -> list[StudyRecord]:
    return reads.studies(db)


def study_runs(db: Database, study_id: int | None) -> list[RunRecord]:
    return reads.runs(db, reads.study(db, study_id).id)


def latest_finished(db: Database, most: int) -> list[RunRecord]:
    return [run for run in reversed(reads.runs(db)) if run.finished][:most]


def find_runs(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    return reads.runs_by_id(db, run_ids)


def deleted_runs(db: Database, run_ids: Collection[int]) -> set[int]:
    return set(run_ids) - {run.id for run in reads.existing_runs(db, run_ids)}


# Scores and settings


class Mean(NamedTuple):
    value: float
    sd: float | None
    seeds: int


class Standing(NamedTuple):
    """How a line scored, over its finished seeds."""

    validation: Mean | None = None
    test: Mean | None = None
    difference: Mean | None = None
    """The test score less that of the shuffled run with the same seed."""
    collapsed: int = 0
    """How many of its seeds predict a constant."""
    scale: tuple[Metric, frozenset[str]] | None = None
    """Its metric and its languages. Only lines of one scale can be ranked."""

    @property
    def metric_title(self) -> str:
        return metric_title(self.scale[0]) if self.scale else ""


class RunFacts:
    """Reads what never changes about a run: its configuration, its settings and, once it has finished, its scores.

    It remembers them, so keep it for as long as the list is shown.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._first_seeds: dict[int, int] = {}
        """For each run, the first run of its configuration."""
        self._settings_by_setup: dict[str, dict[str, Any]] = {}
        self._settings_by_run: dict[int, dict[str, Any]] = {}

    @cached_property
    def _scores(self) -> "RunScores":
        from framing.engine.results.run_scores import RunScores

        return RunScores(self._db)

    def folded(self, runs: Sequence[tuple[int, int]]) -> list[Entry]:
        """Gather runs, given as pairs of a study's id and a run's, into a line for each configuration."""
        for study_id in {study_id for study_id, run_id in runs if run_id not in self._first_seeds}:
            self._read_configurations(study_id)
        lines: dict[tuple[int, int], list[int]] = {}
        for study_id, run_id in runs:
            lines.setdefault((study_id, self._first_seeds.get(run_id, run_id)), []).append(run_id)
        return [Entry(study_id, tuple(run_ids)) for (study_id, _), run_ids in lines.items()]

    def _read_configurations(self, study_id: int) -> None:
        """Work out which of the study's runs share a line, and remember the first run of each line.

        A line has each seed once, so a fusion that was added twice gets two lines. A pilot run gets a line of its own.
        """
        from framing.engine.results.queries import by_configuration

        first_seeds = {}
        runs = reads.runs(self._db, study_id)
        for group in by_configuration(self._db, [run for run in runs if run.seed != PILOT_SEED]):
            repeats: Counter[int] = Counter()
            first_by_repeat: dict[int, int] = {}
            for run in group:
                repeats[run.seed] += 1
                first_seeds[run.id] = first_by_repeat.setdefault(repeats[run.seed], run.id)
        self._first_seeds.update({run.id: first_seeds.get(run.id, run.id) for run in runs})

    def standings(self, lines: Sequence[Entry]) -> dict[Entry, Standing]:
        scores = self._scores.of([run_id for line in lines for run_id in line.runs])
        standings = {}
        for line in lines:
            if line.runs:
                standings[line] = _standing([scores[run_id] for run_id in line.runs if run_id in scores])
        return standings

    def has_scores_of(self, lines: Sequence[Entry]) -> bool:
        """Return whether `standings` would be quick, because it has read all of these runs before."""
        return all(self._scores.has_read(run_id) for line in lines for run_id in line.runs)

    def settings(self, lines: Sequence[Entry]) -> dict[Entry, dict[str, Any]]:
        """Return the settings that bear on each line's results. A fusion has none of its own."""
        from framing.engine.store import contents
        from framing.engine.study.arms import FUSION
        from framing.engine.study.settings import Operation

        first_runs = {line: line.runs[0] for line in lines if line.runs}
        new_runs = reads.existing_runs(self._db, set(first_runs.values()) - self._settings_by_run.keys())
        new_setups = {run.setup for run in new_runs} - self._settings_by_setup.keys()
        for key, setup in contents.setups(self._db, new_setups).items():
            self._settings_by_setup[key] = setup.settings.model_dump(mode="json", exclude=set(Operation.model_fields))
        for run in new_runs:
            self._settings_by_run[run.id] = {} if run.arm == FUSION else self._settings_by_setup.get(run.setup, {})
        return {line: self._settings_by_run.get(run_id, {}) for line, run_id in first_runs.items()}

    def differing_settings(self, lines: Sequence[Entry]) -> dict[str, dict[Entry, str]]:
        """Return each setting in which the lines differ, with each line's value as it would be typed."""
        from framing.engine.study.settings import as_typed

        settings = {line: own for line, own in self.settings(lines).items() if own}
        distinct = list({id(own): own for own in settings.values()}.values())  # lines of one setup share one object
        if not distinct:
            return {}
        differing = {}
        for name, value in distinct[0].items():
            if any(other[name] != value for other in distinct):
                differing[name] = {line: as_typed(own[name]) for line, own in settings.items()}
        return differing


def best_lines(standings: Mapping[Entry, Standing]) -> frozenset[Entry]:
    """Return the line with the highest validation score among each study's lines of one scale, if it has rivals."""
    rivals: dict[object, dict[Entry, float]] = {}
    for line, standing in standings.items():
        if standing.validation and not line.is_seed:
            rivals.setdefault((line.study, standing.scale), {})[line] = standing.validation.value
    return frozenset(max(scores, key=scores.__getitem__) for scores in rivals.values() if len(scores) > 1)


def _standing(scores: Sequence["RunScore"]) -> Standing:
    if not scores:
        return Standing()
    return Standing(
        validation=_mean(score.validation for score in scores),
        test=_mean(score.test for score in scores),
        difference=_mean(score.test_gain for score in scores),
        collapsed=sum(score.collapsed for score in scores),
        scale=scores[0].scale,
    )


def _mean(figures: Iterable[float | None]) -> Mean | None:
    from framing.engine.results.queries import mean_and_sd

    values = [figure for figure in figures if figure is not None]
    if not values:
        return None
    return Mean(*mean_and_sd(values), len(values))


# Names, notes and tags


def rename(db: Database, entry: Entry, name: str) -> None:
    """Rename the study of a heading, or else the runs of the line."""
    name = " ".join(name.split())
    if not name:
        raise InputError("A name cannot be empty.")
    with db.writing():
        if not entry.runs:
            db.update("studies", reads.study(db, entry.study).id, name=name)
        for run in reads.runs_by_id(db, entry.runs):
            db.update("runs", run.id, name=name)


def set_notes(db: Database, run_id: int, notes: str) -> None:
    with db.writing():
        [run] = reads.runs_by_id(db, [run_id])
        db.update("runs", run.id, notes=notes.strip())


def shared_tags(db: Database, run_ids: Sequence[int]) -> list[str]:
    runs = reads.runs_by_id(db, run_ids)
    if not runs:
        return []
    return [tag for tag in runs[0].tags if all(tag in run.tags for run in runs)]


def retag(db: Database, run_ids: Sequence[int], typed: str) -> None:
    """Replace the tags that all these runs share by those typed, with commas between. Each run keeps its other tags."""
    tags = [" ".join(tag.split()) for tag in typed.split(",") if tag.strip()]
    with db.writing():
        replaced = shared_tags(db, run_ids)
        for run in reads.runs_by_id(db, run_ids):
            kept = [tag for tag in run.tags if tag not in replaced]
            db.update("runs", run.id, tags=",".join(dict.fromkeys(kept + tags)))
