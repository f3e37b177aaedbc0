"""Late fusion: the mean of several models' probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framing.data.errors import InputError
from framing.engine.results.outcomes import Outcome
from framing.engine.scoring.decisions import Floats, gold_matrix
from framing.engine.scoring.gold import EvalSet, EvalSplit, Indices, coarsening
from framing.engine.study.partition import ROLES, Role

FusionInput = tuple[Sequence[str], Floats, Mapping[str, str]]
"""A model's labels, its probabilities with a column a label, and its `coarse_labels`."""


def fuse_probabilities(inputs: Sequence[FusionInput]) -> tuple[tuple[str, ...], Floats]:
    """The labels that all models share, and the mean probabilities. Every input has the same rows.

    A model with other labels has its fine classes summed through its coarse labels.
    """
    views = [list(_views(*given)) for given in inputs]
    for labels, _ in (*(own[0] for own in views), *(own[-1] for own in views)):
        matches = [next((view for view in own if set(view[0]) == set(labels)), None) for own in views]
        if all(matches):
            aligned = [found[:, [names.index(label) for label in labels]] for names, found in filter(None, matches)]
            return labels, sum(aligned[1:], start=aligned[0]) / len(aligned)
    listed = " and ".join(dict.fromkeys(f"({', '.join(labels)})" for labels, _, _ in inputs))
    raise InputError(
        f"These runs have different labels: {listed}. Fuse runs of one task, or give the finer one coarse_labels."
    )


def _views(
    labels: Sequence[str], probabilities: Floats, mapping: Mapping[str, str]
) -> Iterator[tuple[tuple[str, ...], Floats]]:
    exact = np.asarray(probabilities, dtype=np.float64)
    yield tuple(labels), exact
    if mapping:
        coarse, merge = coarsening(labels, mapping)
        yield coarse, exact @ merge


class Member(NamedTuple):
    run: int
    outcome: Outcome
    coarse_labels: Mapping[str, str]


class FusedOutcome(Outcome):
    """Scored on the documents that all members hold in the same split, which for the test split must be all."""

    def __init__(self, members: Sequence[Member], languages: tuple[str, ...]) -> None:
        self._members = members
        first = members[0].outcome
        if len({member.outcome.eval_set.task for member in members}) > 1:
            raise InputError("A multi-label run cannot be fused with a single-label one. Fuse runs of one task.")
        labels, outputs = self._fuse([member.outcome.eval_set.predictable[None].astype(float) for member in members])
        roles = [role for role in ROLES if all(role in member.outcome.roles for member in members)]
        self._rows = {role: rows for role in roles if len((rows := _shared_rows(members, role))[0])}
        for member in members:
            if "test" not in self._rows or len(member.outcome.eval_set.splits["test"].gold) > len(
                self._rows["test"][0]
            ):
                raise InputError(
                    f"Runs {', '.join(str(member.run) for member in members)} were not tested on the same documents. "
                    "Fuse runs whose test documents have the same languages and ids."
                )
        splits = {role: self._split(role, labels) for role in self._rows}
        super().__init__(
            EvalSet(first.eval_set.task, labels, outputs[0] > 0, first.eval_set.absent, splits), languages, splits
        )
        if self.eval_set.task == "multi-label":
            choices: tuple[Role, ...] = (first.threshold_on, "validation", "train")
            usable = [role for role in choices if role in splits and len(splits[role].rows(languages))]
            if not usable:
                raise InputError(
                    "These runs share no validation or training documents, so their fusion has nothing to tune its "
                    "threshold on. Fuse runs with the same seed and validation_share."
                )
            self.threshold_on, self.per_label = usable[0], all(member.outcome.per_label for member in members)

    @property
    def validation_sizes(self) -> tuple[int, list[int]]:
        """How many documents it is validated on, and each of its members."""
        shared = len(self._rows["validation"][0]) if "validation" in self._rows else 0
        return shared, [len(member.outcome.eval_set.splits["validation"].gold) for member in self._members]

    def probabilities(self, role: Role) -> Floats:
        paired = zip(self._members, self._rows[role], strict=True)
        return self._fuse([member.outcome.probabilities(role)[rows] for member, rows in paired])[1]

    def _fuse(self, arrays: Sequence[Floats]) -> tuple[tuple[str, ...], Floats]:
        paired = zip(self._members, arrays, strict=True)
        return fuse_probabilities([(m.outcome.eval_set.labels, array, m.coarse_labels) for m, array in paired])

    def _split(self, role: Role, labels: tuple[str, ...]) -> EvalSplit:
        splits = []
        for member, rows in zip(self._members, self._rows[role], strict=True):
            eval_set = member.outcome.eval_set
            if set(eval_set.labels) != set(labels):
                eval_set = eval_set.coarse(member.coarse_labels)
            split = eval_set.splits[role].subset(rows)
            splits.append(replace(split, gold=split.gold @ gold_matrix(([name] for name in eval_set.labels), labels)))
            if (disputed := np.flatnonzero((splits[-1].gold != splits[0].gold).any(axis=1))).size:
                document = split.documents[disputed[0]]
                raise InputError(
                    f"Runs {self._members[0].run} and {member.run} have different gold labels for the {role} document "
                    f"{document.id} in {document.language}. Fuse runs on the same documents."
                )
        return splits[0]


def _shared_rows(members: Sequence[Member], role: Role) -> list[Indices]:
    places = [
        {
            (document.language, document.id): row
            for row, document in enumerate(m.outcome.eval_set.splits[role].documents)
        }
        for m in members
    ]
    shared = [key for key in places[0] if all(key in others for others in places)]
    return [np.array([rows[key] for key in shared], dtype=np.intp) for rows in places]
