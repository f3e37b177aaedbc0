"""Runs as History lists them, and the settings that they were made with."""

from collections.abc import Iterable, Sequence

from framing.engine.results.table import Cell, Column, Table
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord


def runs_table(db: Database, run_ids: Sequence[int]) -> Table:
    from framing.engine.results.run_scores import RunScores

    scores, headlines = history.validation_scores(db, run_ids), RunScores(db).of(run_ids)
    rows: list[dict[str, Cell]] = [
        {
            **{key: getattr(run, key) for key in ("id", "study", "name", "arm")},
            "order": ",".join(run.order),
            **{key: getattr(run, key) for key in ("seed", "status", "model")},
            "validation_f1": scores.get(run.id),
            "tags": ",".join(run.tags),
            "notes": run.notes,
            **({"metric": own.scale[0], "validation": own.validation, "test": own.test} if own else {}),
        }
        for run in reads.runs_by_id(db, run_ids)
        for own in [headlines.get(run.id)]
    ]
    columns = [
        Column("id", "Run", "integer"),
        Column("study", "Study", "integer"),
        *(Column(key, key.capitalize()) for key in ("name", "arm", "order")),
        Column("seed", "Seed", "integer"),
        *(Column(key, key.capitalize()) for key in ("status", "model")),
        Column("validation_f1", "Validation micro-F1", "score"),
        *(Column(key, key.capitalize()) for key in ("tags", "notes", "metric")),
        *(Column(key, key.capitalize(), "score") for key in ("validation", "test")),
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
    study, settings = reads.study(db, run.study), contents.settings_of(db, run, setup)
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
