"""A sweep: each arm gets its best values by validation, and only then are the arms compared on test."""

from dataclasses import dataclass

from framing.data.wording import counted
from framing.engine.results.cohorts import Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.by_seed import BySeed, average, over_seeds, summary
from framing.engine.results.statistics.sides import score_contrasts
from framing.engine.results.statistics.significance import judge
from framing.engine.results.table import Cell, Column, Table
from framing.engine.results.tables.findings import concluded, finding_notes, finding_row
from framing.engine.results.tables.layout import SEEDS, Row, assemble, figure_column
from framing.engine.results.tables.ranking import both_scores
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import assignment_line

_NOTE = (
    "Each arm's values are chosen by its mean validation score, over its orders, seeds and trained languages. The test "
    "score plays no part. Only chosen values are compared on test, with shuffled at its own."
)


@dataclass(eq=False)
class _Candidate:
    """An arm at one combination of values."""

    values: dict[str, Cell]
    configurations: list[Configuration]
    scores: BySeed


def sweep(selection: Selection) -> Table:
    if not selection.swept_keys:
        selection.remark("This study sweeps nothing. Launch it with, for example, --sweep learning_rate=1e-5,3e-5.")
    arms: dict[tuple[object, str, str], list[RunRecord]] = {}
    for run in selection.finished if selection.swept_keys else ():
        test_set = selection.loader.outcome(run).eval_set.test_set
        arms.setdefault((test_set, "" if run.arm == FUSION else run.system, run.arm), []).append(run)
    tried = {key: found for key, runs in arms.items() if (found := _candidates(selection, runs))}
    best = {key: max(own, key=lambda c: round(over_seeds(c.scores)["validation"], 12)) for key, own in tried.items()}
    compared = {
        best[key]: finding
        for key in best
        if key[2] != "shuffled" and (baseline := best.get((*key[:2], "shuffled")))
        for finding in judge(score_contrasts(best[key].configurations, baseline.configurations)[:1], selection.metric)
    }
    findings = dict(zip(compared, concluded(selection, list(compared.values())), strict=True))
    sections = []
    for key, own in tried.items():
        rows: list[Row] = [
            {"system": key[1], "arm": key[2], **c.values, "chosen": int(c is best[key])}
            | (finding_row(selection, findings[c]) if c in findings else {})
            | summary(c.scores)
            for c in own
        ]
        sections.append((key[1], rows))
    columns = [
        Column("arm", "Arm"),
        *(Column(key, key) for key in selection.swept_keys),
        figure_column("validation", "Validation"),
        Column("chosen", "Chosen", "mark"),
        figure_column("test", "Test"),
        *([Column("sentence", "Against tuned shuffled"), Column("corrected_p", "p (Holm)", "p")] if findings else []),
        SEEDS,
    ]
    notes = [
        *(
            f"{key[2]} at {assignment_line(c.values)} − tuned shuffled. {findings[c].sentence}."
            for key, c in best.items()
            if c in findings
        ),
        _NOTE,
        *(note for key, own in tried.items() for note in _at_an_edge(key[2], best[key], own)),
        *finding_notes(selection, list(findings.values())),
    ]
    return assemble(
        "sweep", f"Each arm's best values, by validation {selection.metric_title}", columns, sections, notes
    )


def _candidates(selection: Selection, runs: list[RunRecord]) -> list[_Candidate]:
    """Each on the same orders and seeds: those that all have finished."""
    by_values: dict[tuple[Cell, ...], list[RunRecord]] = {}
    for run in runs:
        by_values.setdefault(tuple(selection.swept(run).values()), []).append(run)
    sides = [
        [c for cohort in selection.cohorts_of(own) for c in cohort.configurations.values()]
        for own in by_values.values()
    ]
    shared = set.intersection(*({(c.order, c.outcome.languages) for c in side} for side in sides))
    sides = [[c for c in side if (c.order, c.outcome.languages) in shared] for side in sides]
    seeds = sorted(set.intersection(*(set(c.runs) for side in sides for c in side))) if shared else []
    if left_out := len(runs) - len(seeds) * sum(map(len, sides)):
        selection.remark(
            f"Values are compared on the orders and seeds that all have finished, which leaves out "
            f"{counted(left_out, f'{runs[0].arm} run')}."
        )
    return [
        _Candidate(
            selection.swept(side[0].run),
            [c.with_seeds(seeds) for c in side],
            average([both_scores(selection, c, seeds) for c in side]),
        )
        for side in (sides if seeds else ())
    ]


def _at_an_edge(arm: str, best: _Candidate, tried: list[_Candidate]) -> list[str]:
    notes = []
    for key, value in best.values.items():
        numbers = {number for c in tried if isinstance(number := c.values[key], int | float)}
        if len(numbers) > 2 and value and value in (min(numbers), max(numbers)):
            notes.append(f"{arm}'s best {key}, {value}, is at an end of those tried, so a better one may lie beyond.")
    return notes
