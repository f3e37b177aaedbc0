"""Serves the tables that test contrasts. It finds the level of this look, and turns findings into rows and notes."""

from collections.abc import Iterable, Sequence, Set

from framing.data.notes import AddSeeds, Note, SetSettings
from framing.data.wording import some
from framing.engine.results.queries import Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.power import FEWEST_ADVISED
from framing.engine.results.statistics.significance import FIRST_LOOK, LATER_LOOK, Finding, corrected
from framing.engine.results.table import Column, Interval, Row, Table
from framing.engine.results.tables.layout import SEEDS, legend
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
_HOW_TO_READ = legend(
    "Intervals cover the noise of both the seeds and the test documents. They and the corrected p allow for all the "
    "contrasts shown and for repeated looks, so an interval excludes zero just where that p is under 0.05. "
    "Inconclusive does not mean that there is no effect."
)
_MARGIN_TEST = legend(
    "The margin is tested by two one-sided tests for each contrast. These are less strict than the interval, which can "
    "therefore reach beyond the margin."
)
_LATER_LOOK = Note(
    "caveat",
    "This is not the comparison's first planned look at its results, because it is still training or has been given "
    "further seeds. The 5% risk of a false verdict is shared between looks, so this one is tested at 0.3%.",
)


def look_level(selection: Selection, compared: Iterable[tuple[Iterable[Configuration], Sequence[int]]]) -> float:
    """Return the level of this look at some sets of configurations, each on the seeds given with it.

    It is the first planned look if each is on just its planned seeds, and its recipe has finished all runs of those.
    """
    db, planned, unfinished = selection.loader.db, {}, set()
    for study in selection.studies:
        planned[study.id] = first_looks(db, study)
        if reads.is_complete(db, study.id):
            continue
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


def margin(selection: Selection) -> float:
    """Return the strictest margin that a selected run states, or 0 if none states one."""
    margins = {selection.loader.setup(run).settings.margin for run in selection.runs}
    return min(margins - {0}, default=0)


def concluded(selection: Selection, findings: Sequence[Finding]) -> list[Finding]:
    """Correct these findings together, at the level of this look."""
    tested = [finding.contrast for finding in findings if finding.p is not None]
    level = look_level(selection, [(contrast.arms, contrast.seeds) for contrast in tested])
    return corrected(findings, level, margin(selection))


def look_number(selection: Selection, level: float | None) -> int:
    """Return the field `looks`, which is 1 at the first planned look and at least 2 at any other."""
    return max(2, *(study.looks for study in selection.studies)) if level == LATER_LOOK else 1


def finding_row(selection: Selection, finding: Finding) -> Row:
    return {
        "verdict": finding.verdict,
        "sentence": finding.sentence,
        "estimate": finding.estimate if finding.seeds else None,
        "low": finding.low,
        "high": finding.high,
        "p": finding.p,
        "corrected_p": finding.corrected_p,
        "seeds": finding.seeds,
        "df": finding.df,
        "seed_variance": finding.seed_variance,
        "document_variance": finding.document_variance,
        "looks": look_number(selection, finding.look_level),
        "level": finding.level,
        "collapsed": finding.collapses.total,
    }


def with_intervals(table: Table) -> Table:
    """Add the intervals that a screen draws. Each is named by the columns that stand before its verdict."""
    naming = table.columns[: table.columns.index(FINDING_COLUMNS[0])]
    for row in table.rows:
        low, estimate, high = row.get("low"), row.get("estimate"), row.get("high")
        if isinstance(low, float) and isinstance(estimate, float) and isinstance(high, float):
            name = " ".join(str(row[column.key]) for column in naming)
            table.intervals.append(Interval(name, low, estimate, high, row["verdict"] in ("better", "worse")))
    return table


def finding_notes(selection: Selection, findings: Sequence[Finding]) -> list[Note]:
    notes = []
    fewest = min((f.seeds for f in findings if not f.collapses.too_many), default=FEWEST_SEEDS)
    if fewest < FEWEST_SEEDS and selection.is_complete:
        fix = AddSeeds(str(FEWEST_ADVISED - fewest), selection.study_id, purpose=f"To make it {FEWEST_ADVISED}")
        notes.append(Note("caveat", f"No verdict is possible below {FEWEST_SEEDS} seeds.", fix))
    if findings and not selection.is_complete:
        notes.append(Note("caveat", "These findings are provisional, since some runs are unfinished."))
    if any(finding.look_level == LATER_LOOK for finding in findings):
        notes.append(_LATER_LOOK)
    if any(finding.p is not None for finding in findings):
        notes.append(_HOW_TO_READ)
    if any(finding.within for finding in findings):
        notes.append(_MARGIN_TEST)
    for languages in sorted({finding.unmatched for finding in findings if finding.unmatched}):
        text = (
            f"The test sets of {some(languages)} seem to be translations of each other, but their rows cannot be "
            "matched. They count as fully correlated, which may widen the intervals."
        )
        matched = SetSettings({"group_column": "NAME"}, purpose="To say in a new launch how they match")
        unrelated = SetSettings({"group_column": "none"}, purpose="If they are not translations")
        notes.append(Note("caveat", text, matched, unrelated))
    return notes
