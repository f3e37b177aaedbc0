"""A sweep: each arm gets its best values by validation, and only then are the arms compared on test."""

from dataclasses import dataclass

from framing.data.wording import counted
from framing.engine.results.cohorts import Configuration, complete_block
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import BySeed, average, over_seeds, summary
from framing.engine.results.statistics.sides import score_contrasts
from framing.engine.results.statistics.significance import Finding, judge
from framing.engine.results.table import Cell, Column, Table
from framing.engine.results.tables.findings import concluded, finding_notes, finding_row
from framing.engine.results.tables.layout import SEEDS, Row, assemble, figure_column
from framing.engine.results.tables.ranking import both_scores
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import assignment_line

_NOTE = (
    "Each arm's values are chosen by its mean validation score, over its orders, seeds and trained languages. The test "
    "score plays no part. Only chosen values are compared on test, with shuffled at its own, and on seeds that "
    "did not choose them."
)
_ON_CHOOSING_SEEDS = "on the seeds that chose the values"


@dataclass(eq=False)
class _Candidate:
    """An arm at one combination of values."""

    values: dict[str, Cell]
    configurations: list[Configuration]
    scores: BySeed


_Arm = tuple[object, str, str]
"""A test set, a system and an arm."""


@dataclass
class Choices:
    tried: dict[_Arm, list[_Candidate]]
    best: dict[_Arm, _Candidate]
    findings: dict[_Arm, Finding]
    """Each arm against shuffled, both at their best values."""

    @property
    def chosen_runs(self) -> list[RunRecord]:
        """One seed's runs of each arm at its best values. Fusions are compared with nothing, and are left out."""
        runs = (configuration.run for best in self.best.values() for configuration in best.configurations)
        return sorted((run for run in runs if run.arm != FUSION), key=lambda run: run.id)


def choices(selection: Selection) -> Choices:
    choosing: dict[_Arm, list[RunRecord]] = {}
    confirming: dict[_Arm, list[RunRecord]] = {}
    for run in selection.finished if selection.swept_keys else ():
        test_set = selection.loader.outcome(run).eval_set.test_set
        arms = confirming if run.id in selection.confirming else choosing
        arms.setdefault((test_set, "" if run.arm == FUSION else run.system, run.arm), []).append(run)
    tried = {key: found for key, runs in choosing.items() if (found := _candidates(selection, runs))}
    best, sides = {}, {}
    for key, own in tried.items():
        # A choice that has been confirmed stands, whichever metric the table is asked for.
        confirmed = [c for c in own if any(c.values == selection.swept(run) for run in confirming.get(key, ()))]
        best[key] = max(confirmed or own, key=lambda c: round(over_seeds(c.scores)["validation"], 12))
        runs = [run for run in confirming.get(key, ()) if selection.swept(run) == best[key].values]
        block, seeds = complete_block(_configurations(selection, runs))
        sides[key] = [configuration.with_seeds(seeds) for configuration in block]
    findings: dict[_Arm, Finding] = {}
    for key in best:
        baseline = (*key[:2], "shuffled")
        if key == baseline or baseline not in best:
            continue
        had_choice = len(tried[key]) > 1 or len(tried[baseline]) > 1
        if sides[key] and sides[baseline]:
            compared = judge(score_contrasts(sides[key], sides[baseline])[:1], selection.metric)
        else:
            compared = judge(
                score_contrasts(best[key].configurations, best[baseline].configurations)[:1], selection.metric
            )
            compared = [finding.untested(_ON_CHOOSING_SEEDS) if had_choice else finding for finding in compared]
        findings.update(zip([key], compared, strict=False))
    return Choices(tried, best, dict(zip(findings, concluded(selection, list(findings.values())), strict=True)))


def sweep(selection: Selection) -> Table:
    if not selection.swept_keys:
        selection.remark("This study sweeps nothing. Launch it with, for example, --sweep learning_rate=1e-5,3e-5.")
    chosen = choices(selection)
    tried, best = chosen.tried, chosen.best
    findings = {best[key]: finding for key, finding in chosen.findings.items()}
    sections = []
    for key, own in tried.items():
        rows: list[Row] = []
        for candidate in own:
            row: Row = {"system": key[1], "arm": key[2], **candidate.values, "chosen": int(candidate is best[key])}
            if candidate in findings:
                finding = findings[candidate]
                row |= finding_row(selection, finding) | {"tested_seeds": finding.seeds}
            rows.append(row | summary(candidate.scores))
        sections.append((key[1], rows))
    if (
        not selection.confirming
        and any(f.p is None for f in findings.values())
        and selection.finished == selection.runs
    ):
        selection.remark("Next: to test the chosen values, train unused seeds: `framing-tui add-seeds 5`.")
    columns = [
        Column("arm", "Arm"),
        *(Column(key, key) for key in selection.swept_keys),
        figure_column("validation", "Validation"),
        Column("chosen", "Chosen", "mark"),
        figure_column("test", "Test"),
        *(
            [Column("sentence", "Against tuned shuffled"), Column("corrected_p", "Corrected p", "p")]
            if findings
            else []
        ),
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
        *finding_notes(selection, [f for f in findings.values() if f.p is not None or selection.confirming]),
    ]
    return assemble(
        "sweep", f"Each arm's best values, by validation {selection.metric_title}", columns, sections, notes
    )


def _configurations(selection: Selection, runs: list[RunRecord]) -> list[Configuration]:
    return [configuration for cohort in selection.cohorts_of(runs) for configuration in cohort.configurations.values()]


def _candidates(selection: Selection, runs: list[RunRecord]) -> list[_Candidate]:
    """Each on the same orders and seeds: those that all have finished."""
    by_values: dict[tuple[Cell, ...], list[RunRecord]] = {}
    for run in runs:
        by_values.setdefault(tuple(selection.swept(run).values()), []).append(run)
    sides = [_configurations(selection, own) for own in by_values.values()]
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
