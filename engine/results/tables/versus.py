"""Any two sides against each other, paired by seed: in score and in forgetting, by language and over all."""

from framing.data.errors import InputError
from framing.data.wording import counted, some
from framing.engine.results.caveats import what_differs, why_not_comparable
from framing.engine.results.cohorts import complete_block
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.sides import Side, forgetting_contrasts, forgetting_measure, score_contrasts
from framing.engine.results.statistics.significance import judge
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.findings import (
    FINDING_COLUMNS,
    concluded,
    finding_notes,
    finding_row,
    with_intervals,
)
from framing.engine.results.tables.layout import assemble
from framing.engine.store.records import RunRecord

NO_SIDES = 'versus needs two sides, such as --a "order=en,fr,de" --b "arm=shuffled".'
_LANGUAGES_NOTE = (
    "Each figure is A less B. All weighs equally the languages that both sides train on, or that either does if they "
    "share none."
)
_FORGETTING_NOTE = (
    "Forgetting is a language's best earlier score less its final one, so less is better. Its mean is over each run's "
    "own languages but the last."
)
_CHOSEN_NOTE = "The p holds for sides that were chosen before their test scores were seen."


def versus(selection: Selection) -> Table:
    a, b = _sides(selection)
    scores = judge(score_contrasts(a, b), selection.metric)
    measure = forgetting_measure(lambda configuration, seed: selection.loader.stages(configuration.runs[seed]))
    forgetting = judge(forgetting_contrasts(a, b), selection.metric, measure)
    findings = concluded(selection, scores + forgetting)
    sections = [
        (
            "",
            [
                {"contrast": "a-b", "name": f.contrast.title, "measure": kind, "language": f.contrast.key}
                | finding_row(selection, f)
                for f in own
            ],
        )
        for kind, own in (("score", findings[: len(scores)]), ("forgetting", findings[len(scores) :]))
    ]
    differences = what_differs(selection.loader, a[0].run, b[0].run)
    notes = [
        f"A: {_described(a)}. B: {_described(b)}.",
        *([f"The sides' settings differ: {differences}."] if differences else []),
        *finding_notes(selection, findings),
        _LANGUAGES_NOTE,
        _FORGETTING_NOTE if forgetting else "Forgetting is left out: it needs runs of several stages on both sides.",
        _CHOSEN_NOTE,
    ]
    if not scores:
        selection.remark("The languages that these runs train on have no test documents.")
    title = f"A against B: test {selection.metric_title}"
    return with_intervals(assemble("versus", title, [Column("name", "A − B"), *FINDING_COLUMNS], sections, notes))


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
    ours, theirs = ({(selection.loader.pairing(c.run), c.arm, c.order, c.outcome.languages) for c in s} for s in (a, b))
    if ours == theirs:
        raise InputError("Both sides are the same runs, or repeats of them. Say in what the sides differ.")
    if ours & theirs:
        selection.remark("Some runs are on both sides, which shrinks the difference.")
    if not a[0].runs.keys() & b[0].runs.keys():
        raise InputError(
            f"The sides share no finished seed: A has {some(sorted(a[0].runs))}, and B has {some(sorted(b[0].runs))}. "
            "Differences are taken within a seed, so train both with the same."
        )
    if a[0].runs.keys() != b[0].runs.keys():
        selection.remark("Only the seeds that both sides have are used.")
    return a, b


def _without_selecting_seeds(selection: Selection, *sides: list[RunRecord]) -> tuple[list[RunRecord], ...]:
    """A search kept its orders for their luck on those seeds, which the test score may share."""
    selected = {run.id for search in selection.searches for run in search.candidates}
    unbiased = tuple([run for run in side if run.id not in selected] for side in sides)
    if unbiased == sides:
        return sides
    if {run.seed for run in unbiased[0]} & {run.seed for run in unbiased[1]}:
        selection.remark("The seeds on which a search selected its winner are left out.")
        return unbiased
    selection.remark("WARNING: a search selected among these orders on these seeds, which flatters those that it kept.")
    return sides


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
