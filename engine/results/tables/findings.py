"""What the tables that test contrasts have in common."""

from collections.abc import Iterable, Sequence, Set

from framing.data.wording import some
from framing.engine.results.caveats import flags
from framing.engine.results.cohorts import Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.significance import FIRST_LOOK, LATER_LOOK, Finding, corrected
from framing.engine.results.table import Column, Interval, Table
from framing.engine.results.tables.layout import SEEDS, Row
from framing.engine.store import history, reads
from framing.engine.store.looks import first_looks
from framing.engine.study.definition import FEWEST_SEEDS

FINDING_COLUMNS = [
    Column("sentence", "Verdict"),
    Column("corrected_p", "Corrected p", "p"),
    Column("estimate", "Estimate", "difference"),
    Column("low", "From", "difference"),
    Column("high", "to", "difference"),
    Column("p", "p", "p"),
    SEEDS,
]
_FIELDS = ("verdict", "sentence", "estimate", "low", "high", "p", "corrected_p", "seeds", "df")
_HOW_TO_READ = (
    "Intervals cover the noise of both the seeds and the test documents. They and the corrected p allow for all the "
    "contrasts shown and for repeated looks, so an interval excludes zero just where that p is under 0.05. "
    "Inconclusive does not mean that there is no effect."
)
_LATER_LOOK = (
    "This is not the comparison's first planned look: it is still training, or it has been trained with other seeds. "
    "So it is tested strictly, at 0.3% in place of 3%."
)


def look_level(selection: Selection, compared: Iterable[tuple[Iterable[Configuration], Sequence[int]]]) -> float:
    """Return the level of this look at some sets of configurations, each on the seeds given with it.

    It is the first planned look if each is on just its planned seeds, and its recipe has finished all runs of those.
    """
    db, planned, unfinished = selection.loader.db, {}, set()
    for study in selection.studies:
        planned[study.id] = first_looks(db, study)
        waiting = [run for run in reads.runs(db, study.id) if run.finished is None]
        recipes = history.recipes(db, {run.setup for run in waiting})
        unfinished |= {(study.id, recipes[run.setup], run.seed) for run in waiting}
    for configurations, seeds in compared:
        runs = [configuration.runs[seed] for configuration in configurations for seed in seeds]
        if any((run.study, selection.loader.setup(run).recipe, run.seed) in unfinished for run in runs):
            return LATER_LOOK
        looks = {
            planned[run.study].confirming if run.id in selection.confirming else planned[run.study].launched
            for run in runs
        }
        if level_of_look(seeds, looks) == LATER_LOOK:
            return LATER_LOOK
    return FIRST_LOOK


def level_of_look(seeds: Iterable[int], first_looks: Iterable[Set[int] | None]) -> float:
    """Several studies' runs can be compared only on the seeds that they share, so those make their first look."""
    planned = set.intersection(*(set(own or ()) for own in first_looks))
    return FIRST_LOOK if planned == set(seeds) else LATER_LOOK


def level_of_findings(selection: Selection, findings: Sequence[Finding]) -> float:
    tested = (finding.contrast for finding in findings if finding.p is not None)
    return look_level(selection, ((contrast.arms, contrast.seeds) for contrast in tested))


def margin(selection: Selection) -> float:
    """The strictest that a run states, or 0."""
    return min(filter(None, (selection.loader.setup(run).settings.margin for run in selection.runs)), default=0)


def concluded(selection: Selection, findings: Sequence[Finding]) -> list[Finding]:
    return corrected(findings, level_of_findings(selection, findings), margin(selection))


def look_number(selection: Selection, level: float | None) -> int:
    """The field `looks` is 1 at the first planned look, and at least 2 at any other."""
    return max(2, *(study.looks for study in selection.studies)) if level == LATER_LOOK else 1


def finding_row(selection: Selection, finding: Finding) -> Row:
    row: Row = {name: getattr(finding, name) for name in (*_FIELDS, "seed_variance", "document_variance")}
    if not finding.seeds:
        row["estimate"] = None
    looks = look_number(selection, finding.look_level)
    return row | {"looks": looks, "level": finding.level, "collapsed": finding.collapses.total}


def with_intervals(table: Table) -> Table:
    """Each is named by the columns before its verdict."""
    names = [column.key for column in table.columns[: table.columns.index(FINDING_COLUMNS[0])]]
    for row in table.rows:
        if len(ends := [v for key in ("low", "estimate", "high") if isinstance(v := row.get(key), float)]) == 3:
            name, conclusive = " ".join(str(row[key]) for key in names), row["verdict"] in ("better", "worse")
            table.intervals.append(Interval(name, ends[0], ends[1], ends[2], conclusive))
    return table


def finding_notes(selection: Selection, findings: Sequence[Finding]) -> list[str]:
    notes = flags(selection.loader, selection.finished)
    fewest = min((f.seeds for f in findings if not f.collapses.too_many), default=FEWEST_SEEDS)
    if fewest < FEWEST_SEEDS and all(run.finished is not None for run in selection.runs):
        notes.append(
            f"No verdict is possible below {FEWEST_SEEDS} seeds. `framing-tui add-seeds {5 - fewest}` makes it 5."
        )
    if findings and any(run.finished is None for run in selection.runs):
        notes.append("Provisional: runs are unfinished.")
    if any(finding.look_level == LATER_LOOK for finding in findings):
        notes.append(_LATER_LOOK)
    if any(finding.p is not None for finding in findings):
        notes.append(_HOW_TO_READ)
    for languages in {finding.unmatched for finding in findings if finding.unmatched}:
        notes.append(
            f"The test sets of {some(languages)} seem to be translations of each other, but their rows cannot be "
            "matched. They count as fully correlated, which may widen the intervals. Launch with the setting "
            "group_column to say how they match, or with group_column=none if they do not."
        )
    return notes
