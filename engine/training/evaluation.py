"""Runs a classifier over a stage's texts, to validate after each epoch and to score at the stage's end.

Which texts share a micro-batch changes the last bits of their logits. Languages are pooled to fill micro-batches, but
never where that could change a result: splits stay apart, and so do the languages on which the stage stops.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from torch import Tensor

from framing.data.corpus import Task
from framing.engine.store.contents import Probabilities
from framing.engine.study.partition import Role
from framing.engine.study.stage_data import StageData
from framing.engine.study.tree import Setup
from framing.engine.training.loop import Diverged
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.runtime import Runtime

Logits = dict[str, Tensor]
"""These are each language's logits, on the host."""
Advance = Callable[[int], None]
"""This is told how many more texts are done."""


def to_probabilities(logits: Tensor, task: Task) -> Probabilities:
    if task == "multi-label":
        return logits.sigmoid().numpy()
    return logits.softmax(-1).numpy()


class Evaluator:
    def __init__(self, classifier: Classifier, stage_data: StageData, own: tuple[str, ...], runtime: Runtime) -> None:
        """`own` names the languages that the stage stops on."""
        self._classifier, self._stage_data = classifier, stage_data
        self._own, self._runtime = own, runtime

    def validation(self, languages: Iterable[str], advance: Advance) -> Logits:
        """Return the validation logits of those of these languages that have validation texts."""
        wanted = [language for language in languages if (language, "validation") in self._stage_data.parts]
        logits: Logits = {}
        for language in wanted:
            if language in self._own:
                logits |= self._predict([language], "validation", advance)
        logits |= self._predict([language for language in wanted if language not in self._own], "validation", advance)
        return {language: logits[language] for language in wanted}

    def score(
        self, setup: Setup, validated: Mapping[str, Tensor], load_stored_weights: Callable[[], None] = lambda: None
    ) -> dict[str, Probabilities]:
        """Return the probabilities for each language and split that the setup scores, by the digest of its texts.

        `validated` holds the validation logits that these very weights have already given. Training and test texts are
        scored after `load_stored_weights`, so that scoring them later from the stored file gives the same bits.
        """
        remaining: dict[Role, list[str]] = {"validation": [], "train": [], "test": []}
        total = 0
        for language, role, _ in setup.blocks:
            if role != "validation" or language not in validated:
                remaining[role].append(language)
                total += len(self._stage_data.parts[language, role])
        advance = self._runtime.reporter.counter("scoring", total)

        logits: dict[Role, Logits] = {}
        logits["validation"] = {**validated, **self.validation(remaining["validation"], advance)}
        load_stored_weights()
        logits["train"] = self._predict(remaining["train"], "train", advance)
        logits["test"] = self._predict(remaining["test"], "test", advance)

        task = self._stage_data.rows.corpus.task
        scores = {digest: to_probabilities(logits[role][language], task) for language, role, digest in setup.blocks}
        if not all(np.isfinite(probabilities).all() for probabilities in scores.values()):
            raise Diverged("the probabilities are not numbers")
        return scores

    def _predict(self, languages: list[str], role: Role, advance: Advance) -> Logits:
        """Run one split of these languages through the classifier together."""
        if not languages:
            return {}
        by_language = [self._stage_data.scored(language, role) for language in languages]
        logits = self._classifier.predict([row for rows in by_language for row in rows], self._runtime, advance)
        return dict(zip(languages, logits.split([len(rows) for rows in by_language]), strict=True))
