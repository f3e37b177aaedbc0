"""Running a classifier over held-out rows, in as few and as full pieces as leave its stopping unchanged."""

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
"""By language, on the host."""
Advance = Callable[[int], None]
_SCORED_ONCE: tuple[Role, ...] = ("train", "test")


def to_probabilities(logits: Tensor, task: Task) -> Probabilities:
    return (logits.sigmoid() if task == "multi-label" else logits.softmax(-1)).numpy()


class Evaluator:
    def __init__(self, classifier: Classifier, stage_data: StageData, own: tuple[str, ...], runtime: Runtime) -> None:
        """`own` are the languages that the stage stops on."""
        self._classifier, self._stage_data, self._own, self._runtime = classifier, stage_data, own, runtime

    def validation(self, languages: Iterable[str], advance: Advance) -> Logits:
        """Each of its own languages goes alone, so that watching the others cannot change where a stage stops."""
        wanted = [language for language in languages if (language, "validation") in self._stage_data.parts]
        groups = [*([name] for name in wanted if name in self._own), [n for n in wanted if n not in self._own]]
        logits = {name: part for group in groups for name, part in self._together(group, "validation", advance).items()}
        return {language: logits[language] for language in wanted}

    def score(
        self, setup: Setup, validated: Mapping[str, Tensor], load_as_stored: Callable[[], None]
    ) -> dict[str, Probabilities]:
        """Every block of the setup. `validated` is what these very weights have given already.

        The other splits come from the weights as they are stored, so that scoring them again later gives the same.
        """
        left = [(name, role) for name, role, _ in setup.blocks if role != "validation" or name not in validated]
        total = sum(len(self._stage_data.parts[block]) for block in left)
        advance = self._runtime.reporter.counter("scoring every language", total)

        def languages(role: Role) -> list[str]:
            return [name for name, block_role in left if block_role == role]

        logits: dict[Role, Mapping[str, Tensor]] = {
            "validation": {**validated, **self.validation(languages("validation"), advance)}
        }
        load_as_stored()
        logits |= {role: self._together(languages(role), role, advance) for role in _SCORED_ONCE}
        task = self._stage_data.rows.corpus.task
        scores = {texts: to_probabilities(logits[role][name], task) for name, role, texts in setup.blocks}
        if not all(np.isfinite(probabilities).all() for probabilities in scores.values()):
            raise Diverged("its probabilities are not numbers")
        return scores

    def _together(self, languages: list[str], role: Role, advance: Advance) -> Mapping[str, Tensor]:
        """Splits never share a piece, so test texts cannot change the last bit of another split's result."""
        if not languages:
            return {}
        rows = [self._stage_data.scored(language, role) for language in languages]
        logits = self._classifier.predict([row for own in rows for row in own], self._runtime, advance)
        return dict(zip(languages, logits.split([len(own) for own in rows]), strict=True))
