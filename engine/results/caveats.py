"""Notes on why runs are kept apart, and on runs that went wrong."""

from collections.abc import Iterable, Sequence

from framing.data.overlap import leak_into_training
from framing.data.wording import counted, quote, some
from framing.engine.results.cohorts import Cohort
from framing.engine.results.fused import FusedOutcome
from framing.engine.results.loader import ResultLoader
from framing.engine.results.stage_notes import precisions
from framing.engine.scoring.gold import EvalSet
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.identity import NOT_IN_A_RECIPE
from framing.engine.study.settings import PATH_SETTINGS, Operation, as_typed

_NAMED_ANYWAY = {*PATH_SETTINGS, "extra_label_column", "extra_labels"} - {"english_model"}
"""A recipe holds what these lead to, which would tell a reader less."""


def what_differs(loader: ResultLoader, run: RunRecord, other: RunRecord) -> str:
    """Empty where the two have one recipe, and trained on the same languages in the same precision."""
    found = []
    if loader.pairing(run) != loader.pairing(other):
        found = (
            ["a fusion pairs only with the same fusion"]
            if FUSION in (run.arm, other.arm)
            else _of_recipes(loader, run, other)
        )
    ours, theirs = (precisions(loader.paths[one.id]) for one in (run, other))
    if ours and theirs and ours != theirs:
        found.append(f"trained in {' and '.join(ours)} against {' and '.join(theirs)}")
    if set(run.languages) != set(other.languages):
        found.append(f"trained on {'+'.join(run.languages)} against {'+'.join(other.languages)}")
    return "; ".join(found)


def _of_recipes(loader: ResultLoader, run: RunRecord, other: RunRecord) -> list[str]:
    ours, theirs = loader.setup(run), loader.setup(other)
    found = []
    if ours.fingerprint != theirs.fingerprint:
        names = [f"{loader.corpus(r).name} {loader.setup(r).fingerprint[:8]}" for r in (run, other)]
        found.append(f"corpus {names[0]} against {names[1]}")
    elif ours.corpus != theirs.corpus:
        found.append("how the corpus spells or fixes its labels")
    skipped = {*NOT_IN_A_RECIPE, *Operation.model_fields} - _NAMED_ANYWAY
    settings, others = (setup.settings.model_dump(mode="json", exclude=skipped) for setup in (ours, theirs))
    found += [
        f"{key} {as_typed(value) or 'unset'} against {as_typed(others[key]) or 'unset'}"
        for key, value in settings.items()
        if value != others[key]
    ]
    if ours.revision != theirs.revision and ours.settings.model == theirs.settings.model:
        found.append(f"model revision {ours.revision[:12]} against {theirs.revision[:12]}")
    if ours.supplement != theirs.supplement:
        found.append("the content of further corpora or translations")
    if ours.recipe == theirs.recipe:
        found.append("the languages of the masked-language-model stage")
    return found or ["the version of the training code"]


def apart(loader: ResultLoader, cohorts: Sequence[Cohort]) -> list[str]:
    """Why these cohorts are neither paired nor averaged."""
    trained = [cohort for cohort in cohorts if cohort.first.arm != FUSION]
    by_pairing: dict[str, list[Cohort]] = {}
    for cohort in trained:
        by_pairing.setdefault(cohort.pairing, []).append(cohort)
    notes = [
        f"{first.first.name} is set apart from {trained[0].first.name}, and not paired with it: "
        f"{what_differs(loader, first.first.run, trained[0].first.run)}."
        for first, *_ in list(by_pairing.values())[1:]
    ]
    if any(len({cohort.languages for cohort in alike}) > 1 for alike in by_pairing.values()):
        sets = list(dict.fromkeys("+".join(cohort.languages) for cohort in trained))
        notes.append(f"Runs that train on different languages ({some(sets)}) are set apart, and not paired.")
    for fusion in (cohort.first for cohort in cohorts if cohort.first.arm == FUSION):
        members = " + ".join(f"{member.name} (run {member.id})" for member in loader.members[fusion.run.id])
        if isinstance(fusion.outcome, FusedOutcome):
            shared, own = fusion.outcome.validation_sizes
            fewer = (
                f" It is validated only on the {counted(shared, 'document')} that all of them validate on, "
                f"of their {some([f'{size:,}' for size in own])}."
            )
            notes.append(f"{fusion.name} fuses {members}.{fewer * (shared < max(own))}")
    return notes


def collapsed_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[str]:
    collapsed = [run for run in runs if run.arm != "untrained" and loader.outcome(run).collapsed]
    names = some([f"{run.id} ({run.name}, seed {run.seed})" for run in collapsed], 4)
    note = (
        f"{counted(len(collapsed), 'run')} collapsed to a constant prediction, giving every validation document the "
        f"same labels: {names}. Such runs count in the tables' means, but not in verdicts."
    )
    return [note] if collapsed else []


def leak_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[str]:
    """Say where runs trained on their test documents, as under `overlap=keep` or an earlier release."""
    by_corpus: dict[tuple[int, str], list[RunRecord]] = {}
    for run in runs:
        if run.arm != "untrained" and not loader.setup(run).checked_for_leaks:
            by_corpus.setdefault((run.study, loader.setup(run).corpus), []).append(run)
    notes = []
    for (study, _), own in by_corpus.items():
        languages, settings = {name for run in own for name in run.languages}, loader.setup(own[0]).settings
        leak = leak_into_training(loader.corpus(own[0]), languages, may_be_parallel=settings.may_be_parallel)
        fix = "Launch it again with overlap=drop, the default, to keep them apart."
        if leak.leaked:
            notes.append(
                f"WARNING: Study {study} trained on copies or translations of {leak.leaked:,} of its {leak.tested:,} "
                f"test documents, so its scores are too high. {fix}"
            )
        if leak.uncounted:
            notes.append(
                f"WARNING: Study {study} seems to have trained on translations of up to {leak.tested:,} test "
                f"documents: {some(leak.uncounted)} have the same count of every label, and were split "
                f"separately. {fix}"
            )
    return notes


def collapsed_stage_notes(loader: ResultLoader, runs: Iterable[RunRecord], stages: slice) -> list[str]:
    """For a table that shows models from before a run's end."""
    collapsed = {
        outcome: f"stage {place} of run {run.id}"
        for run in runs
        for place, outcome in enumerate(loader.stages(run)[:-1][stages], 1)
        if outcome.collapsed
    }
    note = f"{counted(len(collapsed), 'earlier stage')} collapsed to a constant prediction: "
    return [f"{note}{some(list(collapsed.values()), 4)}."] if collapsed else []


def flags(loader: ResultLoader, runs: Sequence[RunRecord]) -> list[str]:
    capped = [
        run.id
        for run in runs
        if loader.setup(run).settings.patience and any(stage.hit_cap for stage in loader.scored_stages(run))
    ]
    note = (
        f"{counted(len(capped), 'run')} reached max_epochs before early stopping ended a stage, and may be "
        f"undertrained: {some(capped)}. Raise max_epochs."
    )
    return collapsed_notes(loader, runs) + ([note] if capped else [])


def why_not_comparable(ours: EvalSet, theirs: EvalSet) -> str:
    """Empty where test scores on the two mean the same."""
    if ours.test_set == theirs.test_set:
        return ""
    if (ours.task, set(ours.labels)) != (theirs.task, set(theirs.labels)):
        return " against ".join(f"{one.task} with the labels {some(one.labels, 5)}" for one in (ours, theirs))
    first, second = ours.splits["test"], theirs.splits["test"]
    if first.spans != second.spans:
        sizes = [some([f"{len(span):,} in {name}" for name, span in one.spans.items()]) for one in (first, second)]
        return f"their test documents number {sizes[0]} against {sizes[1]}"
    for one, other in zip(first.documents, second.documents, strict=True):
        if (one.id, one.text, set(one.labels or ())) != (other.id, other.text, set(other.labels or ())):
            part = "id" if one.id != other.id else "text" if one.text != other.text else "gold labels"
            return f"the test document {quote(one.id)} in {one.language} differs in its {part}"
    return "macro-F1 counts a label that never occurs in different ways"
