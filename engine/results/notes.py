"""Words what went wrong in training, and why some runs are not compared with each other.

A caveat may be printed in a paper's caption, so it names no run by its id and gives no advice. The ids and the advice
stand in a second note of the kind "advice".
"""

from collections.abc import Iterable, Sequence

from framing.data.notes import Note, RunCommand, SetSettings
from framing.data.order_text import stage_of
from framing.data.overlap import leak_into_training
from framing.data.wording import counted, quote, some
from framing.engine.results.fused import FusedOutcome
from framing.engine.results.loader import ResultLoader
from framing.engine.results.queries import Cohort, Configuration
from framing.engine.scoring.gold import EvalSet
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.identity import NOT_IN_A_RECIPE
from framing.engine.study.settings import PATH_SETTINGS, Operation, as_typed

_MOST_NAMED = 4
_NAMED_ANYWAY = {*PATH_SETTINGS, "extra_label_column", "extra_labels"} - {"english_model"}
"""A recipe holds only hashes of what these settings lead to, but the settings themselves tell a reader more."""

# What went wrong in training


def leak_notes(loader: ResultLoader, runs: Iterable[RunRecord], subject: str) -> list[Note]:
    """Say where one study trained on its test documents, as under `overlap=keep`. `subject` names the study."""
    by_corpus: dict[str, list[RunRecord]] = {}
    for run in runs:
        if run.arm != "untrained" and not loader.setup(run).checked_for_leaks:
            by_corpus.setdefault(loader.setup(run).corpus, []).append(run)
    fix = SetSettings({"overlap": "drop"}, purpose="To keep them apart in a new launch")
    notes = []
    for own in by_corpus.values():
        languages = {language for run in own for language in run.languages}
        may_be_parallel = loader.setup(own[0]).settings.may_be_parallel
        leak = leak_into_training(loader.corpus(own[0]), languages, may_be_parallel=may_be_parallel)
        if leak.leaked:
            text = (
                f"{subject} trained on copies or translations of {leak.leaked:,} of its {leak.tested:,} test "
                "documents, so its scores are too high."
            )
            notes.append(Note("caveat", text, fix))
        if leak.uncounted:
            text = (
                f"{subject} seems to have trained on translations of up to {leak.tested:,} test documents: "
                f"{some(leak.uncounted)} have the same count of every label, and were split separately."
            )
            notes.append(Note("caveat", text, fix))
    return notes


def collapse_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[Note]:
    collapsed = [run for run in runs if run.arm != "untrained" and loader.outcome(run).collapsed]
    if not collapsed:
        return []
    text = (
        f"{counted(len(collapsed), 'run')} collapsed to a constant prediction, giving every validation document the "
        "same labels. Such runs count in means, but not in verdicts."
    )
    names = some([f"{run.id} ({run.name}, seed {run.seed})" for run in collapsed], _MOST_NAMED)
    return [Note("caveat", text), Note("advice", f"These runs collapsed: {names}.")]


def early_collapse_notes(loader: ResultLoader, runs: Iterable[RunRecord], *, first_only: bool) -> list[Note]:
    """Name the stages that collapsed before their run's end, for a table that shows all those stages or the first."""
    collapsed = {}
    for run in runs:
        earlier = loader.stages(run)[:-1]
        for place, outcome in enumerate(earlier[:1] if first_only else earlier, 1):
            if outcome.collapsed:
                collapsed[outcome] = f"stage {place} of run {run.id}"
    if not collapsed:
        return []
    stages = counted(len(collapsed), "first stage" if first_only else "earlier stage")
    return [
        Note("caveat", f"{stages} collapsed to a constant prediction."),
        Note("advice", f"These stages collapsed: {some(list(collapsed.values()), _MOST_NAMED)}."),
    ]


def epoch_cap_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[Note]:
    capped = []
    for run in runs:
        if loader.setup(run).settings.patience and any(stage.hit_cap for stage in loader.scored_stages(run)):
            capped.append(run)
    if not capped:
        return []
    text = (
        f"{counted(len(capped), 'run')} reached max_epochs before early stopping ended a stage, and may be "
        "undertrained."
    )
    doubled = 2 * max(loader.setup(run).settings.max_epochs for run in capped)
    fix = SetSettings({"max_epochs": str(doubled)}, purpose="To train for longer in a new launch")
    ids = some([run.id for run in capped])
    return [Note("caveat", text), Note("advice", f"These runs reached max_epochs: {ids}.", fix)]


def precisions(stages: Iterable[StageRecord]) -> list[str]:
    """Return the precisions that these stages were trained in, which their keys do not tell."""
    found = set()
    for stage in stages:
        if stage.step.kind != "untrained":
            found.add(stage.environment.get("precision"))
            found.update(conditions.precision for conditions in stage.conditions)
    return sorted(filter(None, found))


def precision_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[Note]:
    by_recipe: dict[str, dict[str, StageRecord]] = {}
    for run in runs:
        by_recipe.setdefault(loader.pairing(run), {}).update((stage.key, stage) for stage in loader.paths[run.id])
    notes = []
    for stages in by_recipe.values():
        used = precisions(stages.values())
        if len(used) > 1:
            text = (
                f"Some of these stages were trained in {' and others in '.join(used)}, so a difference may come from "
                "the precision."
            )
            notes += [Note("caveat", text), Note("advice", "Launch the study again to train it all in one precision.")]
    return notes


def drift_notes(run_id: int, last: StageRecord) -> list[Note]:
    """Say where a run's final weights, or those that it was trained from, are not the ones that were scored."""
    texts = []
    inherited = last.inherited_drift
    if inherited and inherited.merged:
        how = f": {inherited}" if inherited.documents else ""
        texts.append(f"Run {run_id} descends from another database's weights that are not the ones scored here{how}.")
    elif inherited:
        texts.append(f"Run {run_id} was trained from rebuilt weights that are not the ones first scored: {inherited}.")
    if last.drift and last.drift.documents:
        texts.append(f"Run {run_id}'s rebuilt weights are not the ones that were scored: {last.drift}.")
    return [Note("caveat", text) for text in texts]


def model_notes(run_id: int, last: StageRecord) -> list[Note]:
    """Say what someone who uses the run's weights must know of them."""
    notes = drift_notes(run_id, last)
    if last.drift and not last.drift.documents:
        text = (
            f"Run {run_id}'s weights were rebuilt and not checked, so they may not be the ones that were scored. "
            "To check them, unpin the run, prune, and pin it again."
        )
        notes.append(Note("caveat", text))
    return notes


def table_drift_notes(loader: ResultLoader, runs: Iterable[RunRecord]) -> list[Note]:
    """Sum up the `drift_notes` of many runs in one caveat, and give the first few as advice."""
    by_run = [drift_notes(run.id, loader.paths[run.id][-1]) for run in runs if loader.paths[run.id]]
    details = [note for notes in by_run for note in notes]
    if not details:
        return []
    affected = counted(sum(bool(notes) for notes in by_run), "run")
    notes = [Note("caveat", f"In {affected}, weights that were made again differ from those that were scored.")]
    notes += [Note("advice", note.text) for note in details[:_MOST_NAMED]]
    if len(details) > _MOST_NAMED:
        text = f"There are {len(details) - _MOST_NAMED:,} more such differences."
        notes.append(Note("advice", text, RunCommand("runs", purpose="To see which runs have them")))
    return notes


# Why runs are kept apart


def what_differs(loader: ResultLoader, run: RunRecord, other: RunRecord) -> str:
    """List how two runs differ in their recipe, their precision and their languages. It is empty if they do not."""
    found = []
    if loader.pairing(run) != loader.pairing(other):
        if FUSION in (run.arm, other.arm):
            found.append("a fusion pairs only with the same fusion")
        else:
            found += _recipe_differences(loader, run, other)
    ours, theirs = precisions(loader.paths[run.id]), precisions(loader.paths[other.id])
    if ours and theirs and ours != theirs:
        found.append(f"trained in {' and '.join(ours)} against {' and '.join(theirs)}")
    if set(run.languages) != set(other.languages):
        found.append(f"trained on {stage_of(run.languages)} against {stage_of(other.languages)}")
    return "; ".join(found)


def _recipe_differences(loader: ResultLoader, run: RunRecord, other: RunRecord) -> list[str]:
    ours, theirs = loader.setup(run), loader.setup(other)
    found = []
    if ours.fingerprint != theirs.fingerprint:
        names = [f"{loader.corpus(one).name} {loader.setup(one).fingerprint[:8]}" for one in (run, other)]
        found.append(f"corpus {names[0]} against {names[1]}")
    elif ours.corpus != theirs.corpus:
        found.append("how the corpus spells or fixes its labels")
    skipped = {*NOT_IN_A_RECIPE, *Operation.model_fields} - _NAMED_ANYWAY
    other_settings = theirs.settings.model_dump(mode="json", exclude=skipped)
    for key, value in ours.settings.model_dump(mode="json", exclude=skipped).items():
        if value != other_settings[key]:
            found.append(f"{key} {as_typed(value) or 'unset'} against {as_typed(other_settings[key]) or 'unset'}")
    if ours.revision != theirs.revision and ours.settings.model == theirs.settings.model:
        found.append(f"model revision {ours.revision[:12]} against {theirs.revision[:12]}")
    if ours.supplement != theirs.supplement:
        found.append("the content of further corpora or translations")
    if ours.recipe == theirs.recipe:
        found.append("the languages of the masked-language-model stage")
    return found or ["the version of the training code"]


def apart_notes(loader: ResultLoader, cohorts: Sequence[Cohort], units: str) -> list[Note]:
    """Say why these cohorts are neither paired nor averaged. `units` is the word for what is ordered, in the plural."""
    trained = [cohort for cohort in cohorts if cohort.first.arm != FUSION]
    by_recipe: dict[str, list[Cohort]] = {}
    for cohort in trained:
        by_recipe.setdefault(cohort.pairing, []).append(cohort)
    notes = []
    for alike in list(by_recipe.values())[1:]:
        first, own = trained[0].first, alike[0].first
        differences = what_differs(loader, own.run, first.run)
        notes.append(
            Note("legend", f"{own.name} is set apart from {first.name}, and not paired with it: {differences}.")
        )
    if any(len({cohort.languages for cohort in alike}) > 1 for alike in by_recipe.values()):
        sets = some(list(dict.fromkeys(stage_of(cohort.languages) for cohort in trained)))
        notes.append(Note("legend", f"Runs that train on different {units} ({sets}) are set apart, and not paired."))
    for cohort in cohorts:
        if cohort.first.arm == FUSION:
            notes += _fusion_notes(loader, cohort.first)
    return notes


def _fusion_notes(loader: ResultLoader, fusion: Configuration) -> list[Note]:
    if not isinstance(fusion.outcome, FusedOutcome):
        return []
    members = loader.members[fusion.run.id]
    notes = [
        Note("legend", f"{fusion.name} averages the probabilities of {' and '.join(m.name for m in members)}."),
        Note("advice", f"The members of {fusion.name} are runs {some([member.id for member in members])}."),
    ]
    shared, sizes = fusion.outcome.validation_sizes
    if shared < max(sizes):
        text = (
            f"{fusion.name} is validated only on the {counted(shared, 'document')} that all its members validate on. "
            f"A member by itself validates on up to {max(sizes):,}."
        )
        notes.append(Note("caveat", text))
    return notes


def why_not_comparable(ours: EvalSet, theirs: EvalSet) -> str:
    """Say why test scores on two evaluation sets do not mean the same. It is empty if they do."""
    if ours.test_set == theirs.test_set:
        return ""
    if (ours.task, set(ours.labels)) != (theirs.task, set(theirs.labels)):
        return " against ".join(f"{one.task} with the labels {some(one.labels, 5)}" for one in (ours, theirs))
    first, second = ours.splits["test"], theirs.splits["test"]
    if first.spans != second.spans:
        sizes = [some([f"{len(span):,} in {name}" for name, span in one.spans.items()]) for one in (first, second)]
        return f"their test documents number {sizes[0]} against {sizes[1]}"
    for one, other in zip(first.documents, second.documents, strict=True):
        if one.id != other.id:
            part = "id"
        elif (one.text, one.pair) != (other.text, other.pair):
            part = "text"
        elif set(one.labels or ()) != set(other.labels or ()):
            part = "gold labels"
        else:
            continue
        return f"the test document {quote(one.id)} in {one.language} differs in its {part}"
    return "macro-F1 counts a label that never occurs in different ways"
