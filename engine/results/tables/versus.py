"""Any two sides against each other, paired by seed: in score and in backward transfer, by language and over all."""

from collections.abc import Iterable
from itertools import islice

from framing.data.errors import InputError
from framing.data.wording import counted, some
from framing.engine.results.caveats import what_differs, why_not_comparable
from framing.engine.results.cohorts import Configuration, complete_block
from framing.engine.results.outcomes import Outcome
from framing.engine.results.query import Selection
from framing.engine.results.statistics.sides import (
    Side,
    backward_transfer_measure,
    earlier_language_contrasts,
    forgetting_measure,
    score_contrasts,
)
from framing.engine.results.statistics.significance import Finding, judge
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.findings import (
    FINDING_COLUMNS,
    concluded,
    finding_notes,
    finding_row,
    with_intervals,
)
from framing.engine.results.tables.layout import Row, assemble
from framing.engine.store.records import RunRecord

NO_SIDES = 'versus needs two sides, such as --a "order=en,fr,de" --b "arm=shuffled".'
_LANGUAGES_NOTE = (
    "Each figure is A less B. All weighs equally the languages that both sides train on, or that either does if they "
    "share none."
)
_TRANSFER_NOTE = (
    "Backward transfer is a language's final score less that just after its own stage, so more is better. Its mean is "
    "over each run's own languages but the last. Forgetting, the best earlier score less the final one, grows with "
    "noise and with the number of earlier stages, so it is shown but not tested."
)
_CHOSEN_NOTE = "The p holds for sides that were chosen before their test scores were seen."


def versus(selection: Selection) -> Table:
    a, b = _sides(selection)
    pairs = _arm_with_arm(selection, a, b)
    measured = [(pair, measure, own) for pair in pairs for measure, own in _findings(selection, *pair).items()]
    findings = concluded(selection, [finding for *_, own in measured for finding in own])
    in_order = iter(findings)
    sections = []
    for (ours, theirs), measure, own in measured:
        arms = {configuration.arm for configuration in (*ours, *theirs)}
        arm = arms.pop() if len(arms) == 1 else ""
        rows: list[Row] = []
        for finding in islice(in_order, len(own)):
            name = f"{arm}: {finding.contrast.title}" if len(pairs) > 1 else finding.contrast.title
            row: Row = {"contrast": "a-b", "name": name, "measure": measure, "language": finding.contrast.key}
            rows.append(row | finding_row(selection, finding) | {"arm": arm})
        sections.append(("", rows))
    differences = what_differs(selection.loader, pairs[0][0][0].run, pairs[0][1][0].run)
    has_stages = any(own for _, measure, own in measured if measure != "score")
    notes = [
        *(f"A: {_described(ours)}. B: {_described(theirs)}." for ours, theirs in pairs),
        *([f"The sides' settings differ: {differences}."] if differences else []),
        *finding_notes(selection, findings),
        _LANGUAGES_NOTE,
        _TRANSFER_NOTE if has_stages else "Backward transfer needs runs of several stages on both sides.",
        _CHOSEN_NOTE,
    ]
    if not findings:
        selection.remark("The languages that these runs train on have no test documents.")
    title = f"A against B: test {selection.metric_title}"
    return with_intervals(assemble("versus", title, [Column("name", "A − B"), *FINDING_COLUMNS], sections, notes))


def _findings(selection: Selection, a: Side, b: Side) -> dict[str, list[Finding]]:
    """Return the findings for each measure, not yet corrected."""

    def stages(configuration: Configuration, seed: int) -> list[Outcome]:
        return selection.loader.stages(configuration.runs[seed])

    metric = selection.metric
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


def _arm_with_arm(selection: Selection, a: Side, b: Side) -> list[tuple[Side, Side]]:
    """Return the sides to compare. Sides that have arms in common, as two whole studies do, are compared arm by arm."""
    ours, theirs = ({configuration.arm for configuration in side} for side in (a, b))
    by_arm = {}
    for arm in sorted(ours & theirs, key=lambda arm: (arm != "ordered", arm)):
        by_arm[arm] = _without_shared(selection, *([c for c in side if c.arm == arm] for side in (a, b)))
    pairs = {arm: pair for arm, pair in by_arm.items() if pair}
    if pairs:
        others = sorted((ours | theirs) - pairs.keys())
        if others:
            selection.remark(
                f"Arm is compared with arm. These are left out, as they are on one side only or the same models on "
                f"both: {', '.join(others)}."
            )
        return list(pairs.values())
    rest = _without_shared(selection, a, b)
    if rest is None:
        raise InputError("Both sides are the same runs, or repeats of them. Say in what the sides differ.")
    return [rest]


def _without_shared(selection: Selection, a: Side, b: Side) -> tuple[Side, Side] | None:
    """Leave out the models that are on both sides, which would only shrink the difference. None if that is all."""
    seeds = sorted(a[0].runs.keys() & b[0].runs.keys())

    def model(configuration: Configuration) -> object:
        run = configuration.runs[seeds[0]]
        path = selection.loader.paths[run.id]
        predictions = b"".join(configuration.outcomes[seed].predicted("test").tobytes() for seed in seeds)
        return path[-1].key if path else selection.loader.pairing(run), predictions

    models = {configuration: model(configuration) for configuration in (*a, *b)}
    shared = {models[c] for c in a} & {models[c] for c in b}
    only_a, only_b = ([c for c in side if models[c] not in shared] for side in (a, b))
    if not only_a and not only_b:
        return None
    if shared:
        selection.remark("Runs that are on both sides are left out of each side that has others.")
    return only_a or a, only_b or b


def _sides(selection: Selection) -> tuple[Side, Side]:
    ids = set(selection.options("a").a), set(selection.options("b").b)
    if not all(ids):
        raise InputError(NO_SIDES)
    runs = [[run for run in selection.finished if run.id in own] for own in ids]
    for name, own in zip("AB", runs, strict=True):
        if not own:
            raise InputError(f"Side {name} has no finished run yet. Wait for its study, or resume it.")
    a, b = (_side(selection, own) for own in _without_selecting_seeds(selection, *runs))
    for configuration in (*a, *b):
        if reason := why_not_comparable(a[0].outcome.eval_set, configuration.outcome.eval_set):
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
        selection.remark("Only the seeds that both sides have are used.")
    return a, b


def _without_selecting_seeds(selection: Selection, *sides: list[RunRecord]) -> tuple[list[RunRecord], ...]:
    """Where the sides are what a search or a sweep chose, keep only the seeds that did not choose them."""

    def configurations(runs: Iterable[RunRecord]) -> set[object]:
        return {(selection.loader.pairing(run), run.arm, run.order) for run in runs}

    selected = {run.id for search in selection.searches for run in search.candidates}
    for side in sides:
        confirming = [run for run in side if run.id in selection.confirming]
        if configurations(confirming) == configurations(side):
            selected |= {run.id for run in side if run.id not in selection.confirming}
    unbiased = tuple([run for run in side if run.id not in selected] for side in sides)
    if unbiased == sides or not {run.seed for run in unbiased[0]} & {run.seed for run in unbiased[1]}:
        return sides
    selection.remark("The seeds on which a search or a sweep made its choice are left out.")
    return unbiased


def _side(selection: Selection, runs: list[RunRecord]) -> Side:
    """With just the seeds that have finished all of it."""
    found, seeds = complete_block([c for cohort in selection.cohorts_of(runs) for c in cohort.configurations.values()])
    if left_out := len(runs) - len(found) * len(seeds):
        selection.remark(
            f"A side is a mean over the same runs in every seed, which leaves out {counted(left_out, 'run')}."
        )
    return [configuration.with_seeds(seeds) for configuration in found]


def _described(side: Side) -> str:
    names = some([configuration.name for configuration in side], 4)
    studies = some(sorted({run.study for configuration in side for run in configuration.runs.values()}))
    return f"{'the mean of ' if len(side) > 1 else ''}{names} (study {studies})"
