"""Notes on why runs are kept apart, and on runs that went wrong."""

from collections.abc import Iterable, Sequence

from framing.data.wording import counted, some
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.fused import FusedOutcome
from framing.engine.results.loader import ResultLoader
from framing.engine.results.stage_notes import precisions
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
            fewer = " It is validated only on documents that all of them validate on."
            notes.append(f"{fusion.name} fuses {members}.{fewer if fusion.outcome.validates_on_fewer else ''}")
    return notes


def flags(loader: ResultLoader, configurations: Iterable[Configuration]) -> list[str]:
    collapsed, capped = set(), set()
    for configuration in configurations:
        for seed, run in configuration.runs.items():
            if run.arm != "untrained" and loader.outcome(run).collapsed:
                collapsed.add((run.id, f"{run.id} ({run.name}, seed {seed})"))
            if loader.setup(run).settings.patience and any(stage.hit_cap for stage in loader.scored_stages(run)):
                capped.add(run.id)
    notes = []
    if collapsed:
        notes.append(
            f"{counted(len(collapsed), 'run')} collapsed to a constant prediction, giving every test document the "
            f"same labels: {some([name for _, name in sorted(collapsed)], 4)}."
        )
    if capped:
        notes.append(
            f"{counted(len(capped), 'run')} hit the epoch cap before early stopping ended a stage, and may be "
            f"undertrained: {some(sorted(capped))}. Raise max_epochs."
        )
    return notes
