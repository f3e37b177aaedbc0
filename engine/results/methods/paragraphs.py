"""Writes a paper's methods section from the runs that have finished, so that it says only what was really done.

It has paragraphs on the data, on each system's training, on what was compared, and on the tests and the machines.
"""

from collections.abc import Sequence

from framing.data.corpus import in_usual_order
from framing.data.wording import counted
from framing.engine.results.methods.comparison import comparison_paragraph, seeds_text
from framing.engine.results.methods.data import data_paragraph
from framing.engine.results.methods.sentences import (
    HOLM,
    PYTORCH,
    TRANSFORMERS,
    Paragraph,
    Sentence,
    listed,
    number_text,
    percent,
    sentence,
)
from framing.engine.results.methods.training import TrainingText, model_names, spoken, value_text
from framing.engine.results.notes import precisions
from framing.engine.results.pilot import is_pilot
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.significance import FIRST_LOOK, LATER_LOOK
from framing.engine.results.table import Row, Table
from framing.engine.results.tables.findings import margin
from framing.engine.store import contents, reads
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import ARMS, FUSION


def methods(selection: Selection, verdict: Table, sweep: Table) -> list[Paragraph]:
    """Return the paragraphs. The selection's tables `verdict` and `sweep` tell which tests were made."""
    runs = [run for run in selection.finished if run.arm != FUSION and not is_pilot(run)]
    if not runs:
        return []
    corpus = selection.loader.corpus(runs[0])
    systems = _systems(selection, runs)
    names = [_name_of(selection, own, systems) for own in systems]
    paragraphs = _data_paragraphs(selection, systems, names)
    paragraphs += [_training(selection, own, name) for own, name in zip(systems, names, strict=True)]
    paragraphs.append([*comparison_paragraph(selection, runs, corpus), *_sweep(selection, runs, sweep)])
    scoring = sentence(f"We report test {selection.metric_title}, and means weight every trained {corpus.unit} equally")
    paragraphs.append([scoring, *_tests(selection, verdict, sweep), *_mishaps(selection, runs), _machines(selection)])
    return paragraphs


def _swept_in(selection: Selection, run: RunRecord) -> list[str]:
    study = next(study for study in selection.studies if study.id == run.study)
    return list(contents.definition(selection.loader.db, study).sweep)


def _systems(selection: Selection, runs: Sequence[RunRecord]) -> list[list[RunRecord]]:
    """Group the runs whose corpus and settings are the same, apart from those that their study sweeps."""
    keys: dict[tuple[int, str], object] = {}
    systems: dict[object, list[RunRecord]] = {}
    for run in runs:
        if (run.study, run.setup) not in keys:
            setup, swept = selection.loader.setup(run), _swept_in(selection, run)
            described = setup.settings.model_dump_json(exclude={*swept, "languages"})
            keys[run.study, run.setup] = setup.corpus, described, *swept
        systems.setdefault((run.system, keys[run.study, run.setup]), []).append(run)
    return list(systems.values())


def _name_of(selection: Selection, runs: list[RunRecord], systems: list[list[RunRecord]]) -> str:
    """Name a system by what tells it from the others. The only one needs no name."""
    studies = {run.study for run in runs}
    neighbours = [other for other in systems if other is not runs and any(run.study in studies for run in other)]
    parts = []
    if neighbours:
        parts.append(runs[0].system or listed(run.arm for run in runs))
    if len(neighbours) < len(systems) - 1:
        own = [study for study in selection.studies if study.id in studies]
        names = [study.name for study in selection.studies]
        parts.append(listed(s.name if names.count(s.name) == 1 else f"{s.name} (study {s.id})" for s in own))
    return " in ".join(parts)


def _data_paragraphs(selection: Selection, systems: list[list[RunRecord]], names: list[str]) -> list[Paragraph]:
    """Describe each corpus. Systems that read and split a corpus alike share one paragraph."""
    groups: dict[object, list[int]] = {}
    for place, runs in enumerate(systems):
        setup = selection.loader.setup(runs[0])
        splitting = setup.settings.validation_share, setup.settings.stratify, setup.settings.max_per_language
        groups.setdefault((setup.corpus, splitting), []).append(place)
    paragraphs = []
    for places in groups.values():
        runs = [run for place in places for run in systems[place]]
        setups = [selection.loader.setup(run) for run in runs]
        trained = in_usual_order(language for run in runs for language in run.languages)
        paragraph = data_paragraph(selection.loader.corpus(runs[0]), setups, trained)
        if len(groups) > 1:
            paragraph.insert(0, sentence(f"The data of {listed(names[place] for place in places)} was as follows"))
        paragraphs.append(paragraph)
    return paragraphs


def _training(selection: Selection, runs: list[RunRecord], name: str) -> Paragraph:
    loader, first = selection.loader, runs[0]
    setups = [loader.setup(run) for run in runs]
    staged = any(len(loader.scored_stages(run)) > 1 for run in runs)
    text = TrainingText(setups[0].settings, loader.corpus(first), _swept_in(selection, first), staged)
    we = f"For {name}, we" if name else "We"
    if all(run.arm == "untrained" for run in runs):
        return [sentence(f"{we} put an untrained classification head on {model_names(setups)}"), *text.scoring()]
    study = next(study for study in selection.studies if study.id == first.study)
    systems = contents.definition(loader.db, study).resolved_systems(study.preset)
    preset = next((system.preset for system in systems if system.name == first.system), study.preset)
    if ARMS[first.arm].adjust:  # such an arm changes the model by design, which is no departure from the preset
        preset = ""
    trained = in_usual_order(language for run in runs for language in run.languages)
    return [sentence(f"{we} fine-tuned {model_names(setups)}"), *text.training(), *text.preset(preset, trained)]


def _sweep(selection: Selection, runs: Sequence[RunRecord], sweep: Table) -> Paragraph:
    if not selection.swept_keys:
        return []
    tried = []
    for key in selection.swept_keys:
        tried.append(f"{spoken(key)} over {listed(value_text(key, selection.swept(run)[key]) for run in runs)}")
    paragraph = [sentence(f"We swept {listed(tried, ';')}")]
    chosen = []
    for row in sweep.rows:
        if row["chosen"]:
            values = [value_text(key, row[key]) for key in selection.swept_keys]
            choice = values[0] if len(values) == 1 else f"({', '.join(values)})"
            arm = f"{row['system'] or ''} {row['arm']}".strip()
            chosen.append(f"{choice} for {arm}")
    if chosen:
        metric = selection.metric_title
        paragraph.append(sentence(f"By mean validation {metric}, we chose {listed(chosen)}"))
    in_searches = {run.id for search in selection.searches for run in search.runs}
    confirming = [run.seed for run in runs if run.id in selection.confirming and run.id not in in_searches]
    if confirming:
        seeds = seeds_text(confirming)
        paragraph.append(sentence(f"We tested the chosen values on {seeds} that played no part in choosing them"))
    return paragraph


def _tested(table: Table) -> list[Row]:
    return [row for row in table.rows if row.get("level") is not None]


def _tests(selection: Selection, verdict: Table, sweep: Table) -> Paragraph:
    """Describe the tests of significance: those of the table `sweep` if it made any, or else the verdict's."""
    tested = _tested(sweep) or _tested(verdict)
    if not tested:
        return [sentence("We made no test of significance")]
    seeds = listed(sorted({int(row.get("tested_seeds", row["seeds"]) or 0) for row in tested}))
    grouped = any(selection.loader.corpus(run).has_groups for run in selection.finished)
    documents = "test documents, counting each group of related documents once" if grouped else "test documents"
    look = "the first planned look" if all(row["looks"] == 1 for row in tested) else "not the first planned look"
    paragraph = [
        sentence(f"Differences were paired by seed, over {seeds} seeds"),
        sentence(f"Their t-intervals add the variance over seeds to a jackknife variance over {documents}"),
    ]
    if len(tested) > 1:
        paragraph.append(sentence(f"We corrected the {len(tested)} contrasts together by Holm's method", HOLM))
    paragraph.append(
        sentence(
            f"To allow for repeated looks at the results, we test at a level of {percent(FIRST_LOOK)} at a "
            f"comparison's first planned look and {percent(LATER_LOOK)} at any other, and this was {look}"
        )
    )
    if margin(selection):
        paragraph.append(
            sentence(
                f"The smallest effect of interest was {number_text(margin(selection))} points, and we tested each "
                "contrast against it by two one-sided tests, with no correction for the number of contrasts"
            )
        )
    return paragraph


def _mishaps(selection: Selection, runs: Sequence[RunRecord]) -> Paragraph:
    loader, paragraph = selection.loader, []
    collapsed = sum(run.arm != "untrained" and loader.outcome(run).collapsed for run in runs)
    if collapsed:
        paragraph.append(
            sentence(
                f"Of {counted(len(runs), 'run')}, {collapsed:,} gave every validation document the same labels, and "
                "such runs count in the means but not in the tests"
            )
        )
    capped = [
        run
        for run in runs
        if loader.setup(run).settings.patience and any(stage.hit_cap for stage in loader.scored_stages(run))
    ]
    if capped:
        text = f"In {len(capped):,} of {counted(len(runs), 'run')}, a stage reached the limit on epochs"
        paragraph.append(sentence(text))
    return paragraph


def _machines(selection: Selection) -> Sentence:
    """Say where the stages were trained and how long that took. A pilot's stages count too."""
    db = selection.loader.db
    runs = [run for study in selection.studies for run in reads.runs(db, study.id) if run.finished is not None]
    paths = reads.paths(db, [run.id for run in runs])
    stages = list({stage.key: stage for path in paths.values() for stage in path}.values())
    seconds = sum(stage.seconds or 0 for stage in stages)
    if seconds < 90:
        time = counted(round(seconds), "second")
    elif seconds < 90 * 60:
        time = f"{seconds / 60:.1f} minutes"
    else:
        time = f"{seconds / 3600:.1f} hours"

    def used(name: str) -> str:
        return listed(stage.environment[name] for stage in stages if name in stage.environment)

    precision = f" in {listed(precisions(stages))}" if precisions(stages) else ""
    return sentence(
        f"In all, {counted(len(stages), 'distinct stage')} took {time} to train and score on {used('device')}"
        f"{precision}, with PyTorch {used('torch')}",
        PYTORCH,
        f" and Transformers {used('transformers')}",
        TRANSFORMERS,
    )
