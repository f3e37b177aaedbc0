"""Builds the two tables that describe runs rather than a study: a list of runs, and the settings that made them."""

from collections.abc import Iterable, Sequence

from framing.data.notes import Note
from framing.data.order_text import join_values
from framing.engine.results.table import Column, Row, Table
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord

# The dashboard imports this module with its panes, so what needs numpy or pydantic is imported where it is used.

_RUN_COLUMNS = (
    Column("id", "Run", "integer"),
    Column("study", "Study", "integer"),
    Column("name", "Name"),
    Column("arm", "Arm"),
    Column("order", "Order"),
    Column("seed", "Seed", "integer"),
    Column("status", "Status"),
    Column("model", "Model"),
    Column("validation_f1", "Validation micro-F1", "score"),
    Column("tags", "Tags"),
    Column("notes", "Notes"),
    Column("metric", "Metric"),
    Column("validation", "Validation", "score"),
    Column("test", "Test", "score"),
)


def runs_table(db: Database, run_ids: Sequence[int]) -> Table:
    """`validation_f1` is as recorded in training. It is empty unless the last stage validated every language."""
    from framing.engine.results.queries import trained_mean
    from framing.engine.results.run_scores import RunScores

    runs = reads.runs_by_id(db, run_ids)
    recorded = history.final_validation_f1(db, run_ids)
    scores = RunScores(db).of(run_ids)
    rows = []
    for run in runs:
        f1 = recorded.get(run.id, {})
        all_validated = all(language in f1 for language in run.languages)
        row: Row = {
            "id": run.id,
            "study": run.study,
            "name": run.name,
            "arm": run.arm,
            "order": ",".join(run.order),
            "seed": run.seed,
            "status": run.status,
            "model": run.model,
            "validation_f1": trained_mean(f1, run.languages) if all_validated else None,
            "tags": ",".join(run.tags),
            "notes": run.notes,
        }
        if run.id in scores:
            score = scores[run.id]
            row.update(metric=score.scale[0], validation=score.validation, test=score.test)
        rows.append(row)
    studies = history.existing_studies(db, {run.study for run in runs})
    notices = dict.fromkeys(study.notice for study in studies.values() if study.notice)
    return Table("runs", "Runs", list(_RUN_COLUMNS), rows, [Note("caveat", notice) for notice in notices])


def settings_table(db: Database, run_ids: Sequence[int], *, differences_only: bool = False) -> Table:
    """List all that is needed to repeat these runs, in a column for each. What differs between them comes first."""
    runs = reads.runs_by_id(db, run_ids)
    facts = {f"run_{run.id}": _facts(db, run) for run in runs}
    differing, shared = [], []
    for name in dict.fromkeys(name for own in facts.values() for name in own):
        row: Row = {"setting": name}
        row.update({key: own.get(name) for key, own in facts.items()})
        if len({own.get(name) for own in facts.values()}) > 1:
            differing.append(row)
        else:
            shared.append(row)

    columns = [Column("setting", "Setting"), *(Column(f"run_{run.id}", f"Run {run.id}") for run in runs)]
    if differences_only:
        notes = [] if differing else [Note("finding", "These runs have the same settings.")]
        return Table("differences", "Settings that differ", columns, differing, notes)
    rules = {len(differing)} if differing and shared else set()
    return Table("settings", "Settings", columns, differing + shared, rules=rules)


def _facts(db: Database, run: RunRecord) -> dict[str, str]:
    from framing.engine.store import contents
    from framing.engine.study.settings import SETTING_GROUPS, as_typed

    facts = {
        "arm": run.arm,
        "order": ",".join(run.order),
        "trained on": join_values(run.languages),
        "seed": str(run.seed),
    }
    members = reads.fusion_members(db, run.id)
    if members:
        facts["fuses runs"] = _distinct(member.id for member in members)
        return facts

    study = reads.study(db, run.study)
    setup = contents.setup_of(db, run)
    settings = contents.settings_of(db, run, setup)
    facts["data"] = study.source
    facts["preset"] = study.preset
    for group in SETTING_GROUPS.values():
        for name in group.model_fields:
            facts[name] = as_typed(getattr(settings, name))
    facts["corpus fingerprint"] = setup.fingerprint
    facts["model revision"] = setup.revision
    used: dict[str, list[object]] = {}
    for stage in reads.paths(db, [run.id])[run.id]:
        for name, value in stage.environment.items():
            used.setdefault(name, []).append(value)
    for name, values in used.items():
        facts[f"{name} used"] = _distinct(values)
    return facts


def _distinct(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))
