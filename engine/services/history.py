"""Past studies and runs: listing them a page at a time, annotating them, and reading back how they were made."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from framing.data.errors import InputError
from framing.engine.results.table import Cell, Column, Table
from framing.engine.store import history, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.history import Sort
from framing.engine.store.records import RunRecord, Status, StudyRecord

if TYPE_CHECKING:
    from framing.engine.study.definition import Study

_MOST_TERMS = 50


@dataclass(frozen=True)
class Query:
    text: str = ""
    """Words that must all occur. `tag:best` looks in one field, and a bare word in all."""
    sort: Sort = "newest"
    reverse: bool = False

    @property
    def terms(self) -> list[history.Term]:
        terms = []
        for word in self.text.split()[:_MOST_TERMS]:
            field, colon, text = word.partition(":")
            terms.append((field.lower(), text) if colon and field.lower() in history.FIELDS else ("", word))
        return terms


Entry = tuple[int, int | None]
"""A line of the list: a study's id, with one of its runs' or with None for its heading."""


class StudyLine(NamedTuple):
    study: StudyRecord
    counts: Counter[Status]


class RunLine(NamedTuple):
    run: RunRecord
    score: float | None
    pruned: bool


def outline(db: Database, query: Query, flipped: Collection[int] = (), most: int | None = None) -> list[Entry]:
    """Every line of the list, as ids alone. A study stands where its first run sorts.

    The newest study is unfolded; under a filter or a sort all are. Those in `flipped` are the other way.
    `most` limits the runs that a filter or a sort finds.
    """
    if query == Query():
        studies = history.study_ids(db)
        unfolded = set(studies[:1]).symmetric_difference(flipped)
        runs = {study: history.run_ids(db, study) if study in unfolded else [] for study in studies}
    else:
        runs = {}
        for study, run in history.find_runs(db, query.terms, query.sort, query.reverse, most):
            runs.setdefault(study, []).extend(() if study in flipped else (run,))
    return [(study, run) for study, own in runs.items() for run in (None, *own)]


def page(db: Database, entries: Sequence[Entry]) -> dict[Entry, StudyLine | RunLine]:
    """The content of these lines, less any that have been deleted meanwhile."""
    lines: dict[Entry, StudyLine | RunLine] = {}
    studies = history.existing_studies(db, [study for study, run in entries if run is None])
    counts = reads.status_counts_by_study(db, studies)
    for study in studies.values():
        lines[study.id, None] = StudyLine(study, counts[study.id])
    ids = [run for _, run in entries if run is not None]
    scores = history.validation_scores(db, ids)
    runs = reads.existing_runs(db, ids)
    pruned = retention.pruned_runs(db, runs)
    for run in runs:
        lines[run.study, run.id] = RunLine(run, scores.get(run.id), run.id in pruned)
    return lines


def matching_runs(db: Database, query: Query, study_id: int) -> list[int]:
    """The runs that the list shows under a study's heading when it is unfolded."""
    if query == Query():
        return history.run_ids(db, study_id)
    return [run for study, run in history.find_runs(db, query.terms, query.sort, query.reverse) if study == study_id]


def rename(db: Database, entry: Entry, name: str) -> None:
    if not (name := " ".join(name.split())):
        raise InputError("A name cannot be empty.")
    study_id, run_id = entry
    with db.writing():
        if run_id is None:
            history.set_study_name(db, study_id, name)
        else:
            history.set_run_text(db, run_id, "name", name)


def set_notes(db: Database, run_id: int, notes: str) -> None:
    with db.writing():
        history.set_run_text(db, run_id, "notes", notes.strip())


def shared_tags(db: Database, run_ids: Sequence[int]) -> list[str]:
    runs = reads.runs_by_id(db, run_ids)
    return [tag for run in runs[:1] for tag in run.tags if all(tag in other.tags for other in runs)]


def retag(db: Database, run_ids: Sequence[int], typed: str) -> None:
    """Replace the tags that all these runs share by those typed, with commas between. Each keeps its others."""
    tags = [" ".join(tag.split()) for tag in typed.split(",") if tag.strip()]
    with db.writing():
        replaced = shared_tags(db, run_ids)
        for run in reads.runs_by_id(db, run_ids):
            kept = [tag for tag in run.tags if tag not in replaced]
            history.set_run_text(db, run.id, "tags", ",".join(dict.fromkeys(kept + tags)))


def runs_table(db: Database, run_ids: Sequence[int]) -> Table:
    scores = history.validation_scores(db, run_ids)
    rows: list[dict[str, Cell]] = [
        {
            **{key: getattr(run, key) for key in ("id", "study", "name", "arm")},
            "order": ",".join(run.order),
            **{key: getattr(run, key) for key in ("seed", "status", "model")},
            "validation_f1": scores.get(run.id),
            "tags": ",".join(run.tags),
            "notes": run.notes,
        }
        for run in reads.runs_by_id(db, run_ids)
    ]
    columns = [
        Column("id", "Run", "integer"),
        Column("study", "Study", "integer"),
        *(Column(key, key.capitalize()) for key in ("name", "arm", "order")),
        Column("seed", "Seed", "integer"),
        *(Column(key, key.capitalize()) for key in ("status", "model")),
        Column("validation_f1", "Validation F1", "score"),
        *(Column(key, key.capitalize()) for key in ("tags", "notes")),
    ]
    studies = history.existing_studies(db, {row["study"] for row in rows if isinstance(row["study"], int)})
    return Table("runs", "Runs", columns, rows, list(dict.fromkeys(s.notice for s in studies.values() if s.notice)))


def settings_table(db: Database, run_ids: Sequence[int], *, differences_only: bool = False) -> Table:
    """All that is needed to repeat these runs, a column each. What differs between them comes first."""
    runs = reads.runs_by_id(db, run_ids)
    facts = {f"run_{run.id}": _facts(db, run) for run in runs}
    names = list(dict.fromkeys(name for own in facts.values() for name in own))
    differing = [name for name in names if len({own.get(name) for own in facts.values()}) > 1]
    shown = differing if differences_only else differing + [name for name in names if name not in differing]
    return Table(
        "differences" if differences_only else "settings",
        "Settings that differ" if differences_only else "Settings",
        [Column("setting", "Setting"), *(Column(f"run_{run.id}", f"Run {run.id}") for run in runs)],
        [{"setting": name, **{key: own.get(name) for key, own in facts.items()}} for name in shown],
        notes=[] if shown else ["These runs have the same settings."],
        rules={len(differing)} if 0 < len(differing) < len(shown) else set(),
    )


def _facts(db: Database, run: RunRecord) -> dict[str, str]:
    from framing.engine.store import contents
    from framing.engine.study.settings import SETTING_GROUPS, as_typed

    setup = contents.setup_of(db, run)
    facts = {"arm": run.arm, "order": ",".join(run.order), "trained on": ",".join(run.languages), "seed": str(run.seed)}
    if members := reads.fusion_members(db, run.id):
        return {**facts, "fuses runs": _joined(member.id for member in members)}
    study, settings = reads.study(db, run.study), contents.settings_of(run, setup)
    facts |= {"data": study.source, "preset": study.preset}
    for group in SETTING_GROUPS.values():
        facts |= {name: as_typed(getattr(settings, name)) for name in group.model_fields}
    facts |= {"corpus fingerprint": setup.fingerprint, "model revision": setup.revision}
    environments = [stage.environment for stage in reads.paths(db, [run.id])[run.id]]
    for name in dict.fromkeys(name for environment in environments for name in environment):
        facts[f"{name} used"] = _joined(environment[name] for environment in environments if name in environment)
    return facts


def _joined(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))


def as_study(db: Database, entry: Entry) -> "Study":
    """A study's definition; or the least study that holds this run and its baseline, from seed 0 to the run's."""
    from framing.engine.study.arms import FUSION
    from framing.engine.study.definition import Study, parse_study

    study_id, run_id = entry
    record = reads.study(db, study_id)
    whole = parse_study(record.definition, f"Study {study_id}").model_copy(update={"name": ""})
    if run_id is None:
        return whole
    [run] = reads.runs_by_id(db, [run_id])
    if run.arm == FUSION:
        raise InputError(f"Run {run.id} is a fusion, which trains nothing. Clone its study, or a run that it fuses.")
    system = next(system for system in whole.resolved_systems(record.preset) if system.name == run.system)
    order = run.order if set(run.order) == set(run.languages) else run.languages
    has_baseline = run.arm in ("ordered", "shuffled-shards", "shuffled-then-target")
    return Study(
        data=whole.data,
        preset=system.preset,
        orders=(",".join(order),),
        arms=("shuffled", run.arm) if has_baseline else (run.arm,),
        seeds=run.seed + 1,
        settings=system.settings,
    )
