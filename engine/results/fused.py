"""Late fusion, which scores the mean of several models' probabilities as if one model had given them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framing.data.errors import InputError
from framing.engine.results.outcomes import Outcome
from framing.engine.scoring.decisions import Floats, gold_matrix
from framing.engine.scoring.gold import EvalSet, EvalSplit, Indices, coarsening
from framing.engine.study.partition import ROLES, Role

FusionInput = tuple[Sequence[str], Floats, Mapping[str, str]]
"""A model's labels, its probabilities with a column for each label, and its `coarse_labels`."""
_Task = tuple[tuple[str, ...], Floats]
"""Some labels, and a model's probabilities for them."""


def fuse_probabilities(inputs: Sequence[FusionInput]) -> tuple[tuple[str, ...], Floats]:
    """Return the labels that all models share, and their mean probabilities. Every input must have the same rows.

    A model with other labels has its fine classes summed through its coarse labels. Fine labels are tried first.
    """
    tasks = [_tasks(*given) for given in inputs]
    for labels, _ in [own[0] for own in tasks] + [own[-1] for own in tasks]:
        aligned = [_probabilities_for(labels, own) for own in tasks]
        found = [probabilities for probabilities in aligned if probabilities is not None]
        if len(found) == len(tasks):
            return labels, sum(found[1:], start=found[0]) / len(found)
    listed = " and ".join(dict.fromkeys(f"({', '.join(labels)})" for labels, _, _ in inputs))
    raise InputError(
        f"These runs have different labels: {listed}. Fuse runs of one task, or give the finer one coarse_labels."
    )


def _tasks(labels: Sequence[str], probabilities: Floats, mapping: Mapping[str, str]) -> list[_Task]:
    """Return a model's own task, and then its coarser one if it has one."""
    exact = np.asarray(probabilities, dtype=np.float64)
    tasks: list[_Task] = [(tuple(labels), exact)]
    if mapping:
        coarse, merge = coarsening(labels, mapping)
        tasks.append((coarse, exact @ merge))
    return tasks


def _probabilities_for(labels: tuple[str, ...], tasks: Sequence[_Task]) -> Floats | None:
    for names, probabilities in tasks:
        if set(names) == set(labels):
            return probabilities[:, [names.index(label) for label in labels]]
    return None


class Member(NamedTuple):
    run: int
    outcome: Outcome
    coarse_labels: Mapping[str, str]


class FusedOutcome(Outcome):
    """A fusion is scored on the documents that all members hold in the same split. They must share all test ones."""

    def __init__(self, members: Sequence[Member], languages: tuple[str, ...]) -> None:
        self._members = members
        first = members[0].outcome.eval_set
        if any(member.outcome.eval_set.task != first.task for member in members):
            raise InputError("A multi-label run cannot be fused with a single-label one. Fuse runs of one task.")
        labels, outputs = self._fuse([member.outcome.eval_set.predictable[None].astype(float) for member in members])
        self._rows: dict[Role, list[Indices]] = {}
        """For each split, each member's rows of the documents that all members hold."""
        for role in ROLES:
            if all(role in member.outcome.roles for member in members):
                rows = _shared_rows(members, role)
                if len(rows[0]):
                    self._rows[role] = rows
        if any(len(member.outcome.eval_set.splits["test"].gold) > self._size("test") for member in members):
            raise InputError(
                f"Runs {', '.join(str(member.run) for member in members)} were not tested on the same documents. "
                "Fuse runs whose test documents have the same languages and ids."
            )
        splits = {role: self._split(role, labels) for role in self._rows}
        super().__init__(EvalSet(first.task, labels, outputs[0] > 0, first.absent, splits), languages, splits)
        if first.task == "multi-label":
            self.threshold_on = self._split_for_threshold()
            self.per_label = all(member.outcome.per_label for member in members)

    @property
    def validation_sizes(self) -> tuple[int, list[int]]:
        """Return how many documents the fusion is validated on, and how many each of its members is."""
        own = [len(member.outcome.eval_set.splits["validation"].gold) for member in self._members]
        return self._size("validation"), own

    def probabilities(self, role: Role) -> Floats:
        paired = zip(self._members, self._rows[role], strict=True)
        return self._fuse([member.outcome.probabilities(role)[rows] for member, rows in paired])[1]

    def _size(self, role: Role) -> int:
        return len(self._rows[role][0]) if role in self._rows else 0

    def _fuse(self, arrays: Sequence[Floats]) -> tuple[tuple[str, ...], Floats]:
        paired = zip(self._members, arrays, strict=True)
        return fuse_probabilities([(m.outcome.eval_set.labels, array, m.coarse_labels) for m, array in paired])

    def _split_for_threshold(self) -> Role:
        choices: tuple[Role, ...] = (self._members[0].outcome.threshold_on, "validation", "train")
        for role in choices:
            if role in self.eval_set.splits and len(self.eval_set.splits[role].rows(self.languages)):
                return role
        raise InputError(
            "These runs share no validation or training documents, so their fusion has nothing to tune its "
            "threshold on. Fuse runs with the same seed and validation_share."
        )

    def _split(self, role: Role, labels: tuple[str, ...]) -> EvalSplit:
        """Return the shared documents with their gold labels, on which all members must agree."""
        splits = []
        for member, rows in zip(self._members, self._rows[role], strict=True):
            eval_set = member.outcome.eval_set
            if set(eval_set.labels) != set(labels):
                eval_set = eval_set.coarse(member.coarse_labels)
            split = eval_set.splits[role].subset(rows)
            reordering = gold_matrix(([name] for name in eval_set.labels), labels)
            splits.append(replace(split, gold=split.gold @ reordering))
            disputed = np.flatnonzero((splits[-1].gold != splits[0].gold).any(axis=1))
            if disputed.size:
                document = split.documents[disputed[0]]
                raise InputError(
                    f"Runs {self._members[0].run} and {member.run} have different gold labels for the {role} document "
                    f"{document.id} in {document.language}. Fuse runs on the same documents."
                )
        return splits[0]


def _shared_rows(members: Sequence[Member], role: Role) -> list[Indices]:
    places = []
    for member in members:
        documents = member.outcome.eval_set.splits[role].documents
        places.append({(document.language, document.id): row for row, document in enumerate(documents)})
    shared = [key for key in places[0] if all(key in others for others in places)]
    return [np.array([rows[key] for key in shared], dtype=np.intp) for rows in places]
