"""The table `versus`: any two sides against each other, paired by seed, in score and in backward transfer."""

from collections.abc import Iterable
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand
from framing.data.wording import counted, some
from framing.engine.results.notes import what_differs, why_not_comparable
from framing.engine.results.outcomes import Outcome
from framing.engine.results.queries import Configuration, ConfigurationKey, complete_block, configuration_key
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.sides import (
    Side,
    backward_transfer_measure,
    earlier_language_contrasts,
    forgetting_measure,
    score_contrasts,
)
from framing.engine.results.statistics.significance import Finding, judge
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.findings import (
    FINDING_COLUMNS,
    concluded,
    finding_notes,
    finding_row,
    with_intervals,
)
from framing.engine.results.tables.layout import assemble, legend
from framing.engine.store.records import RunRecord

_EXAMPLE = RunCommand("table", ("versus", "--a", "arm=ordered", "--b", "arm=shuffled"), purpose="For example")


class _Pair(NamedTuple):
    a: Side
    b: Side

    @property
    def arm(self) -> str:
        """Return the arm of both sides. It is empty where they differ."""
        arms = {configuration.arm for configuration in (*self.a, *self.b)}
        return arms.pop() if len(arms) == 1 else ""


def versus(selection: Selection) -> Table:
    pairs = _arm_with_arm(selection, *_sides(selection))
    measured = [(pair, measure, own) for pair in pairs for measure, own in _findings(selection, pair).items()]
    findings = concluded(selection, [finding for _, _, own in measured for finding in own])
    in_order = iter(findings)
    sections = []
    for pair, measure, own in measured:
        rows = []
        for _ in own:
            finding = next(in_order)
            name = f"{pair.arm}: {finding.contrast.title}" if len(pairs) > 1 else finding.contrast.title
            row: Row = {"contrast": "a-b", "name": name, "measure": measure, "language": finding.contrast.key}
            rows.append(row | finding_row(selection, finding) | {"arm": pair.arm})
        sections.append(("", rows))
    if not findings:
        selection.remark("advice", f"The {selection.units} that these runs train on have no test documents.")
    has_stages = any(own for _, measure, own in measured if measure != "score")
    notes = _notes(selection, pairs, has_stages) + finding_notes(selection, findings)
    title = f"A against B: test {selection.metric_title}"
    return with_intervals(assemble("versus", title, [Column("name", "A − B"), *FINDING_COLUMNS], sections, notes))


def _notes(selection: Selection, pairs: list[_Pair], has_stages: bool) -> list[Note]:
    unit, units = selection.unit, selection.units
    notes = [Note("finding", f"A: {_described(selection, a)}. B: {_described(selection, b)}.") for a, b in pairs]
    differences = what_differs(selection.loader, pairs[0].a[0].run, pairs[0].b[0].run)
    if differences:
        notes.append(Note("finding", f"The sides' settings differ: {differences}."))
    notes.append(
        legend(
            f"Each figure is A less B. The first row weighs equally the {units} that both sides train on, or that "
            "either does if they share none."
        )
    )
    if has_stages:
        notes.append(
            legend(
                f"Backward transfer is a {unit}'s final score less that just after its own stage, so more is better. "
                f"Its mean is over each run's own {units} but the last. Forgetting, the best earlier score less the "
                "final one, grows with noise and with the number of earlier stages, so it is shown but not tested."
            )
        )
    else:
        notes.append(Note("advice", "Backward transfer needs runs of several stages on both sides."))
    notes.append(legend("The p holds for sides that were chosen before their test scores were seen."))
    return notes


def _findings(selection: Selection, pair: _Pair) -> dict[str, list[Finding]]:
    """Return the findings for each measure, not yet corrected."""

    def stages(configuration: Configuration, seed: int) -> list[Outcome]:
        return selection.loader.stages(configuration.runs[seed])

    (a, b), metric = pair, selection.metric
    transfer = judge(earlier_language_contrasts(a, b, "backward transfer"), metric, backward_transfer_measure(stages))
    forgetting = judge(earlier_language_contrasts(a, b, "forgetting"), metric, forgetting_measure(stages))
    found = {
        "score": judge(score_contrasts(a, b), metric),
        "backward transfer": transfer,
        "forgetting": [finding.untested("on this measure") for finding in forgetting],
    }
    # A search kept its later rounds' orders for their luck on the earlier seeds, which the test score may share.
    selected = {run.id for search in selection.searches for run in search.candidates if run.seed > search.selecting[0]}
    if any(run.id in selected for configuration in (*a, *b) for run in configuration.runs.values()):
        obstacle = "on the seeds that selected these orders"
        return {measure: [finding.untested(obstacle) for finding in own] for measure, own in found.items()}
    return found


def _arm_with_arm(selection: Selection, a: Side, b: Side) -> list[_Pair]:
    """Return the sides to compare. Sides that have arms in common, as two whole studies do, are compared arm by arm."""
    ours, theirs = {c.arm for c in a}, {c.arm for c in b}
    pairs = {}
    for arm in sorted(ours & theirs, key=lambda arm: (arm != "ordered", arm)):
        pair = _without_shared(selection, [c for c in a if c.arm == arm], [c for c in b if c.arm == arm])
        if pair:
            pairs[arm] = pair
    if pairs:
        others = sorted((ours | theirs) - pairs.keys())
        if others:
            selection.remark(
                "legend",
                "Arm is compared with arm. These are left out, as they are on one side only or the same models on "
                f"both: {', '.join(others)}.",
            )
        return list(pairs.values())
    rest = _without_shared(selection, a, b)
    if rest is None:
        raise InputError("Both sides are the same runs, or repeats of them. Say in what the sides differ.")
    return [rest]


def _without_shared(selection: Selection, a: Side, b: Side) -> _Pair | None:
    """Leave out the models that are on both sides, which would only shrink the difference. None if that is all."""
    seeds = sorted(a[0].runs.keys() & b[0].runs.keys())

    def model(configuration: Configuration) -> object:
        run = configuration.runs[seeds[0]]
        path = selection.loader.paths[run.id]
        predictions = b"".join(configuration.outcomes[seed].predicted("test").tobytes() for seed in seeds)
        return path[-1].key if path else selection.loader.pairing(run), predictions

    models = {configuration: model(configuration) for configuration in (*a, *b)}
    shared = {models[c] for c in a} & {models[c] for c in b}
    only_a, only_b = [c for c in a if models[c] not in shared], [c for c in b if models[c] not in shared]
    if not only_a and not only_b:
        return None
    if shared:
        selection.remark("legend", "Runs that are on both sides are left out of each side that has others.")
    return _Pair(only_a or a, only_b or b)


def _sides(selection: Selection) -> tuple[Side, Side]:
    """Return the two sides that were asked for, or refuse if they cannot be compared."""
    ids = {"A": set(selection.options("a").a), "B": set(selection.options("b").b)}
    if not all(ids.values()):
        raise InputError("The table versus needs two sides.", _EXAMPLE)
    runs = []
    for name, own in ids.items():
        runs.append([run for run in selection.finished if run.id in own and run.id not in selection.pilot])
        if own <= selection.pilot:
            raise InputError(f"Side {name} has only runs of the pilot seed, which are compared with nothing.")
        if not runs[-1]:
            raise InputError(f"Side {name} has no finished run yet. Wait for its study, or resume it.")
    a, b = (_side(selection, own) for own in _without_selecting_seeds(selection, *runs))
    for configuration in (*a, *b):
        reason = why_not_comparable(a[0].outcome.eval_set, configuration.outcome.eval_set)
        if reason:
            raise InputError(
                f"Runs {a[0].run.id} and {configuration.run.id} were not tested on the same documents, so their scores "
                f"cannot be compared: {reason}. Choose runs with one test set."
            )
    if not a[0].runs.keys() & b[0].runs.keys():
        raise InputError(
            f"The sides share no finished seed: A has {some(sorted(a[0].runs))}, and B has {some(sorted(b[0].runs))}. "
            "Differences are taken within a seed, so train both with the same."
        )
    if a[0].runs.keys() != b[0].runs.keys():
        selection.remark("legend", "Only the seeds that both sides have are used.")
    return a, b


def _without_selecting_seeds(selection: Selection, *sides: list[RunRecord]) -> tuple[list[RunRecord], ...]:
    """Where the sides are what a search or a sweep chose, keep only the seeds that did not choose them."""

    def configurations(runs: Iterable[RunRecord]) -> set[ConfigurationKey]:
        return {configuration_key(run, selection.loader.pairing(run)) for run in runs}

    selected = {run.id for search in selection.searches for run in search.candidates}
    for side in sides:
        confirming = [run for run in side if run.id in selection.confirming]
        if configurations(confirming) == configurations(side):
            selected |= {run.id for run in side if run.id not in selection.confirming}
    unbiased = tuple([run for run in side if run.id not in selected] for side in sides)
    if unbiased == sides or not {run.seed for run in unbiased[0]} & {run.seed for run in unbiased[1]}:
        return sides
    selection.remark("legend", "The seeds on which a search or a sweep made its choice are left out.")
    return unbiased


def _side(selection: Selection, runs: list[RunRecord]) -> Side:
    """Group the runs of one side, and keep just the seeds that have finished all of it."""
    found, seeds = complete_block([c for cohort in selection.cohorts_of(runs) for c in cohort.configurations.values()])
    left_out = len(runs) - len(found) * len(seeds)
    if left_out:
        text = f"A side is a mean over the same runs in every seed, which leaves out {counted(left_out, 'run')}."
        selection.remark("caveat", text)
    return [configuration.with_seeds(seeds) for configuration in found]


def _described(selection: Selection, side: Side) -> str:
    names = some([configuration.name for configuration in side], 4)
    if len(side) > 1:
        names = f"the mean of {names}"
    if selection.study_id:
        return names
    studies = sorted({run.study for configuration in side for run in configuration.runs.values()})
    return f"{names} ({some([selection.study_name(study) for study in studies])})"
