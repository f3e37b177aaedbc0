"""Studies with made-up results, stored the way the engine stores real ones. No model is needed.

plan = make_plan(invented_corpus(), orders=["williams"], seeds=3)
study_id = plant(db, plan)                # everything
study_id = plant(db, plan, stages=2)      # half-finished
plant_results(db, plan)                   # ... and later, the rest
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from framing.data.corpus import Corpus, Document
from framing.data.hashing import derive_seed, digest
from framing.engine.planning import rounds
from framing.engine.store import contents, queue, reads, recording
from framing.engine.store.records import EpochRecord, StageResult
from framing.engine.study.definition import Study
from framing.engine.study.plan import Ingredients, Plan, build_plan
from framing.engine.study.rows import Supplement
from framing.engine.study.tree import PlannedRun, Setup, Stage

ENVIRONMENT = {"device": "cpu", "precision": "fp32", "torch": "2.13.0", "transformers": "5.27.1"}


def invented_corpus(
    languages=("en", "fr", "de"),
    zero_shot=("es",),
    *,
    task="multi-label",
    labels=("economy", "health", "law", "policy"),
    train=20,
    test=16,
    parallel=False,
    seed=0,
    **fields,
):
    """Random labels on placeholder texts. A parallel corpus has the same labels and groups in every language."""
    documents = []
    for language in (*languages, *zero_shot):
        for split, size in (("train", train if language in languages else 0), ("test", test)):
            for number in range(size):
                name = f"{split}-{number}"
                random = np.random.default_rng(derive_seed(seed, name, parallel or language))
                count = 1 if task == "single-label" else random.integers(1, min(3, len(labels)) + 1)
                carried = tuple(labels[i] for i in sorted(random.choice(len(labels), count, replace=False)))
                text = f"Text {name} in {language}."
                documents.append(Document(language, name, split, text, carried, name if parallel else None))
    return Corpus(fields.pop("name", "invented"), task, tuple(labels), tuple(documents), **fields)


def scrambled(corpus):
    """With the test documents' labels dealt out anew."""
    labels = [d.labels for d in corpus.documents if d.split == "test"]
    dealt = iter(np.random.default_rng(0).permutation(len(labels)))
    documents = (d._replace(labels=labels[next(dealt)]) if d.split == "test" else d for d in corpus.documents)
    return replace(corpus, documents=tuple(documents))


def make_plan(corpus, **study_fields):
    """`study_fields` are those of `Study`. `corpus` may be a function of the settings."""
    study = Study(**{"name": "planted", "preset": "demo", **study_fields})
    read = corpus if callable(corpus) else lambda settings: corpus

    def gather(settings):
        return Ingredients(settings, read(settings), Supplement(), digest(settings.model))

    return build_plan(study, study.resolved_systems("demo"), read, gather)


class Block(NamedTuple):
    """What a test is asked to supply probabilities for."""

    path: tuple[Stage, ...]
    """The stages from the pretrained model up to the one that is scored."""
    setup: Setup
    language: str
    role: str
    task: str
    gold: np.ndarray
    """A row a document, a column a label of `trained_labels`: the shape to return."""
    random: np.random.Generator


def noisy(block: Block, skill: float) -> np.ndarray:
    """Probabilities that follow the gold labels the more closely the higher `skill` is; 0 is chance."""
    logits = skill * (block.gold - 0.5) + block.random.normal(size=block.gold.shape)
    if block.task == "multi-label":
        return 1 / (1 + np.exp(-logits))
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def plausible(block: Block) -> np.ndarray:
    """Better with every stage, and best on the languages of the latest."""
    steps = [stage.step for stage in block.path if stage.step.kind == "fine-tune"]
    if not steps:
        return noisy(block, 0)
    seen = any(block.language in step.languages for step in steps)
    return noisy(block, 1 + 0.05 * len(steps) + 0.5 * seen + 0.3 * (block.language in steps[-1].languages))


def plant(db, plan, **options) -> int:
    """Store the study, give it results as `plant_results` does, and return its id."""
    with db.writing():
        study_id = queue.add_study(db, plan)
    plant_results(db, plan, **options)
    return study_id


def plant_results(
    db,
    plan,
    *,
    stages: int | Callable[[Stage], bool] | None = None,
    probabilities: Callable[[Block], np.ndarray] = plausible,
    epochs: int = 4,
    result: Callable[[tuple[Stage, ...]], dict] = lambda path: {},
) -> None:
    """Give results to all stages of a stored plan, to the first so many, or to those that a function accepts.

    `result` returns fields of `StageResult` to replace, for the last stage of a path. Complete runs are finished.
    """
    order = {key: place for place, key in enumerate(plan.stages)}
    wanted = stages if callable(stages) else lambda stage: stages is None or order[stage.key] < stages
    sources = {}
    with db.writing():
        done = reads.scored(db, order)
        for run in plan.runs:
            source = sources.setdefault(run.setup.id, _Source(plan.corpora[run.setup.corpus], run.setup))
            for length, stage in enumerate(run.path, 1):
                if (stage.key, run.setup.scope) in done:
                    continue
                if not wanted(stage):
                    break
                path = run.path[:length]
                if recording.stage_is_open(db, stage.key):
                    recording.add_epochs(db, stage.key, epoch_records(stage, run.setup, epochs), replace_all=True)
                    usual = StageResult(epochs, epochs, epochs * stage.size, False, 2.0 * epochs, "test", ENVIRONMENT)
                    recording.add_result(db, stage.key, usual._replace(**result(path)))
                blocks = {} if stage.step.kind == "mlm" else source.blocks(path, probabilities)
                recording.add_predictions(db, stage.key, run.setup.scope, blocks)
                done.add((stage.key, run.setup.scope))
        waiting = [run for run in reads.runs(db) if run.finished is None and run.setup in sources]
        paths = reads.paths(db, [run.id for run in waiting])
        complete = [
            run.id
            for run in waiting
            if paths[run.id] and all((stage.key, sources[run.setup].setup.scope) in done for stage in paths[run.id])
        ]
        recording.finish_runs(db, complete)


def plant_what_follows(db, study_id, **options) -> None:
    """Do as the engine does once a study's runs have finished, and give results to whatever that queues."""
    while True:
        with db.writing():
            rounds.advance(db, study_id)
        waiting = [run for run in reads.runs(db, study_id) if run.finished is None]
        if not waiting:
            return
        setups, paths = (
            contents.setups(db, [run.setup for run in waiting]),
            reads.paths(db, [run.id for run in waiting]),
        )
        runs = [
            PlannedRun(run.name, run.system, run.arm, run.order, run.languages, setups[run.setup], tuple(paths[run.id]))
            for run in waiting
        ]
        corpora = {key: contents.corpus(db, key) for key in {setup.corpus for setup in setups.values()}}
        plant_results(db, Plan(Study(), runs, corpora), **options)


def epoch_records(stage: Stage, setup: Setup, epochs: int) -> list[EpochRecord]:
    random = np.random.default_rng(derive_seed(stage.key))
    validated = [language for language, role, _ in setup.blocks if role == "validation"]
    languages = stage.step.languages if setup.settings.watch == "current" else validated
    return [
        EpochRecord(
            epoch,
            language,
            epoch * stage.size,
            2.0 * epoch,
            0.2 + 0.5 / epoch,
            0.3 + 0.4 / epoch + random.uniform(0, 0.05),
            None if stage.step.kind == "mlm" else 0.75 - 0.4 / epoch + random.uniform(0, 0.05),
        )
        for epoch in range(1, epochs + 1)
        for language in languages
        if stage.step.kind != "untrained"
    ]


class _Source:
    def __init__(self, corpus, setup):
        self.corpus, self.setup = corpus, setup

    @cached_property
    def gold(self):
        documents, labels = self.corpus.documents, self.corpus.trained_labels
        return {
            part: np.array([[label in documents[index].labels for label in labels] for index in indices])
            for part, indices in self.setup.parts(self.corpus).items()
        }

    def blocks(self, path, probabilities):
        blocks = {}
        for language, role, texts in self.setup.blocks:
            random = np.random.default_rng(derive_seed(path[-1].key, texts))
            block = Block(path, self.setup, language, role, self.corpus.task, self.gold[language, role], random)
            blocks[texts] = np.asarray(probabilities(block), dtype=np.float32)
        return blocks
