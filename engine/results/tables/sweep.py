"""The table `sweep`: each arm gets its best values by validation, and only then are the arms compared on test."""

from dataclasses import dataclass
from typing import NamedTuple

from framing.data.notes import AddSeeds, Note, UseFlag
from framing.data.wording import counted
from framing.engine.results.queries import Configuration, Grid, average, complete_block, over_seeds
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.power import FEWEST_ADVISED
from framing.engine.results.statistics.sides import score_contrasts
from framing.engine.results.statistics.significance import Finding, judge
from framing.engine.results.table import Cell, Column, Row, Table
from framing.engine.results.tables.findings import concluded, finding_notes, finding_row
from framing.engine.results.tables.layout import SEEDS, assemble, legend, mean_column, summary
from framing.engine.results.tables.ranking import VALIDATION, both_scores
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import assignment_line


class _Arm(NamedTuple):
    """What gets its own choice of values."""

    test_set: str
    system: str
    arm: str


@dataclass(eq=False)
class _Candidate:
    """An arm at one combination of values."""

    values: dict[str, Cell]
    configurations: list[Configuration]
    scores: Grid


@dataclass
class Choices:
    tried: dict[_Arm, list[_Candidate]]
    best: dict[_Arm, _Candidate]
    findings: dict[_Arm, Finding]
    """Each arm against shuffled, both at their best values."""

    @property
    def chosen_runs(self) -> list[RunRecord]:
        """Return one seed's runs of each arm at its best values. Fusions are compared with nothing, and left out."""
        runs = (configuration.run for best in self.best.values() for configuration in best.configurations)
        return sorted((run for run in runs if run.arm != FUSION), key=lambda run: run.id)


def choices(selection: Selection) -> Choices:
    """Choose each arm's values on the first seeds, and test them on the seeds that came later."""
    if not selection.swept_keys:
        return Choices({}, {}, {})
    choosing: dict[_Arm, list[RunRecord]] = {}
    confirming: dict[_Arm, list[RunRecord]] = {}
    for run in selection.finished:
        if run.id in selection.pilot:
            continue
        key = _Arm(selection.loader.outcome(run).eval_set.test_set, "" if run.arm == FUSION else run.system, run.arm)
        arms = confirming if run.id in selection.confirming else choosing
        arms.setdefault(key, []).append(run)

    tried, best, confirmed = {}, {}, {}
    for key, runs in choosing.items():
        candidates = _candidates(selection, runs)
        if not candidates:
            continue
        later = confirming.get(key, [])
        tried[key] = candidates
        best[key] = _best(selection, candidates, later)
        at_best = [run for run in later if selection.swept(run) == best[key].values]
        block, seeds = complete_block(_configurations(selection, at_best))
        confirmed[key] = [configuration.with_seeds(seeds) for configuration in block]

    findings: dict[_Arm, Finding] = {}
    for key in best:
        baseline = key._replace(arm="shuffled")
        if key == baseline or baseline not in best:
            continue
        if confirmed[key] and confirmed[baseline]:
            finding = _mean_difference(selection, confirmed[key], confirmed[baseline])
        else:
            finding = _mean_difference(selection, best[key].configurations, best[baseline].configurations)
            had_choice = len(tried[key]) > 1 or len(tried[baseline]) > 1
            if finding and had_choice:
                finding = finding.untested("on the seeds that chose the values")
        if finding:
            findings[key] = finding
    return Choices(tried, best, dict(zip(findings, concluded(selection, list(findings.values())), strict=True)))


def _best(selection: Selection, candidates: list[_Candidate], confirming: list[RunRecord]) -> _Candidate:
    """A choice that has been confirmed stands, whichever metric the table is asked for."""
    confirmed = [c for c in candidates if any(c.values == selection.swept(run) for run in confirming)]
    return max(confirmed or candidates, key=lambda candidate: round(over_seeds(candidate.scores)[VALIDATION], 12))


def _mean_difference(selection: Selection, a: list[Configuration], b: list[Configuration]) -> Finding | None:
    findings = judge(score_contrasts(a, b)[:1], selection.metric)
    return findings[0] if findings else None


def _configurations(selection: Selection, runs: list[RunRecord]) -> list[Configuration]:
    return [configuration for cohort in selection.cohorts_of(runs) for configuration in cohort.configurations.values()]


def _candidates(selection: Selection, runs: list[RunRecord]) -> list[_Candidate]:
    """Group one arm's runs by their values. All groups are cut to the orders and seeds that all have finished."""
    by_values: dict[tuple[Cell, ...], list[RunRecord]] = {}
    for run in runs:
        by_values.setdefault(tuple(selection.swept(run).values()), []).append(run)
    groups = [_configurations(selection, own) for own in by_values.values()]
    shared = set.intersection(*({(c.order, c.outcome.languages) for c in group} for group in groups))
    groups = [[c for c in group if (c.order, c.outcome.languages) in shared] for group in groups]
    seeds = sorted(set.intersection(*(set(c.runs) for group in groups for c in group))) if shared else []
    left_out = len(runs) - len(seeds) * sum(map(len, groups))
    if left_out:
        selection.remark(
            "caveat",
            "Values are compared on the orders and seeds that all have finished, which leaves out "
            f"{counted(left_out, f'{runs[0].arm} run')}.",
        )
    if not seeds:
        return []
    candidates = []
    for group in groups:
        scores = average([both_scores(selection, c, seeds) for c in group])
        candidates.append(_Candidate(selection.swept(group[0].run), [c.with_seeds(seeds) for c in group], scores))
    return candidates


def sweep(selection: Selection) -> Table:
    if not selection.swept_keys:
        fix = UseFlag("sweep", "learning_rate=1e-5,3e-5", purpose="To sweep the learning rate in a new launch")
        selection.remark("advice", "This study sweeps nothing.", fix)
    chosen = choices(selection)
    sections, notes = [], []
    for key, candidates in chosen.tried.items():
        best, finding = chosen.best[key], chosen.findings.get(key)
        rows = []
        for candidate in candidates:
            row: Row = {"system": key.system, "arm": key.arm, **candidate.values, "chosen": int(candidate is best)}
            if finding and candidate is best:
                row |= finding_row(selection, finding) | {"tested_seeds": finding.seeds}
            rows.append(row | summary(candidate.scores))
        sections.append((key.system, rows))
        if finding:
            text = f"{key.arm} at {assignment_line(best.values)} − tuned shuffled. {finding.sentence}."
            notes.append(Note("finding", text))
        notes += _at_an_edge(key.arm, best, candidates)

    findings = list(chosen.findings.values())
    if selection.is_complete and not selection.confirming and any(finding.p is None for finding in findings):
        fix_seeds = AddSeeds(str(FEWEST_ADVISED), selection.study_id, purpose="To train some")
        selection.remark("advice", "Next: the chosen values must be tested on unused seeds.", fix_seeds)
    notes.append(
        legend(
            f"Each arm's values are chosen by its mean validation score, over its orders, seeds and trained "
            f"{selection.units}. The test score plays no part. Only chosen values are compared on test, with shuffled "
            "at its own, and on seeds that did not choose them."
        )
    )
    if selection.confirming:
        text = (
            "The scores and their number of seeds are those of the seeds that chose the values. The verdict rests on "
            "later seeds, so its difference need not be that between the test scores here."
        )
        notes.append(legend(text))
    notes += finding_notes(selection, [f for f in findings if f.p is not None or selection.confirming])
    columns = [
        Column("arm", "Arm"),
        *(Column(key, key) for key in selection.swept_keys),
        mean_column("validation", "Validation"),
        Column("chosen", "Chosen", "mark"),
        mean_column("test", "Test"),
    ]
    if findings:
        columns += [Column("sentence", "Against tuned shuffled"), Column("corrected_p", "Corrected p", "p")]
    title = f"Each arm's best values, by validation {selection.metric_title}"
    return assemble("sweep", title, [*columns, SEEDS], sections, notes)


def _at_an_edge(arm: str, best: _Candidate, tried: list[_Candidate]) -> list[Note]:
    notes = []
    for key, value in best.values.items():
        values = [candidate.values[key] for candidate in tried]
        numbers = {number for number in values if isinstance(number, int | float)}
        if len(numbers) > 2 and value and value in (min(numbers), max(numbers)):
            text = f"{arm}'s best {key}, {value}, is at an end of those tried, so a better one may lie beyond."
            notes.append(Note("caveat", text))
    return notes
