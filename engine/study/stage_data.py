"""Selects the rows that each step trains on and stops by, for one seed.

The planner hashes these rows into a stage's key, and the worker trains on the very same ones.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from framing.data.corpus import Document, comparable
from framing.data.hashing import derive_seed, digest
from framing.data.order_text import members, values_in
from framing.engine.study.partition import Role, partition
from framing.engine.study.rows import Rows, Text, text_of
from framing.engine.study.steps import Step

_MOST_MLM_VALIDATION_TEXTS = 500
_Item = TypeVar("_Item")


class StageData:
    def __init__(self, rows: Rows, validation: Sequence[int], seed: int) -> None:
        self.rows, self.validation, self.seed = rows, tuple(validation), seed
        self.parts = partition(rows.corpus, validation, rows.settings.max_per_language, seed)
        self._training: dict[str, list[int]] = {}
        self._summaries: dict[Step, tuple[str, int]] = {}

    def scored(self, language: str, role: Role) -> list[int]:
        return [self.rows.scored[index] for index in self.parts.get((language, role), [])]

    def blocks(self) -> list[tuple[str, Role, str]]:
        """List what is scored after every stage: each language and split, with the digest of its texts."""
        return [
            (language, role, self.rows.digest_of_texts(self.scored(language, role)))
            for language, role in self.parts
            if role != "train" or self.rows.settings.score_training
        ]

    def training_rows(self, step: Step) -> list[int]:
        if step.shard_of:
            return self._shard(step)
        rows = [row for language in step.languages for row in self._of_language(language)]
        for language in step.earlier:
            earlier = self._shuffled(self._of_language(language), "replay", language)
            rows += earlier[: self._replayed(language)]
        return rows

    def stopping_rows(self, step: Step) -> list[int]:
        return [row for language in step.languages for row in self.scored(language, "validation")]

    def mlm_texts(self, step: Step) -> list[Text]:
        """Return the uncleaned training texts and the further corpora, without any copy of a held-out text."""
        own = [d for d in self._documents(step.languages, "train") if d.content not in self._held_out]
        further = [text for text in self.rows.supplement.unlabelled if comparable(text) not in self._held_out_texts]
        return [*map(self._uncleaned, own), *map(Text, further)]

    def mlm_validation_texts(self, language: str) -> list[Text]:
        documents = self._shuffled(self._documents([language], "validation"), "mlm")
        return [self._uncleaned(document) for document in documents[:_MOST_MLM_VALIDATION_TEXTS]]

    def summary(self, step: Step) -> tuple[str, int]:
        """Return a digest of the rows that the step trains on and stops by, and its examples in each epoch."""
        if step not in self._summaries:
            if step.kind == "mlm":
                texts = self.mlm_texts(step)
                self._summaries[step] = digest([text.as_hashed() for text in texts]), len(texts)
            else:
                training, stopping = self.training_rows(step), self.stopping_rows(step)
                content = [[self.rows.digests[row] for row in rows] for rows in (training, stopping)]
                self._summaries[step] = digest(content), len(training)
        return self._summaries[step]

    @cached_property
    def _held_out_documents(self) -> list[Document]:
        training = {index for (_, role), indices in self.parts.items() if role == "train" for index in indices}
        return [document for index, document in enumerate(self.rows.corpus.documents) if index not in training]

    @cached_property
    def _held_out(self) -> set[str]:
        return {document.content for document in self._held_out_documents}

    @cached_property
    def _held_out_texts(self) -> set[str]:
        """Return the held-out texts in the form in which copies are compared. A pair gives two texts."""
        texts = (text for document in self._held_out_documents for text in (document.text, document.pair))
        return {comparable(text) for text in texts if text is not None}

    @cached_property
    def _tied_to_held_out(self) -> set[int]:
        """Return the further documents that are translations of held-out ones."""
        held_out = {index for (_, role), indices in self.parts.items() if role != "train" for index in indices}
        return {place for place, index in self.rows.supplement.ties if index in held_out}

    def _documents(self, languages: Iterable[str], role: Role) -> list[Document]:
        documents = self.rows.corpus.documents
        return [documents[index] for language in languages for index in self.parts.get((language, role), [])]

    def _uncleaned(self, document: Document) -> Text:
        return text_of(document, self.rows.settings.translate_to, "none", self.rows.supplement)

    def _of_language(self, language: str) -> list[int]:
        if language not in self._training:
            rows = self.rows.trained(self.parts.get((language, "train"), []))
            for place, (document, extra_rows) in enumerate(self.rows.extra):
                if document.language != language or place in self._tied_to_held_out:
                    continue
                if document.content not in self._held_out:
                    rows += extra_rows
            self._training[language] = rows
        return self._training[language]

    def _replayed(self, language: str) -> int:
        return round(self.rows.settings.replay * len(self._of_language(language)))

    def _shard(self, step: Step) -> list[int]:
        """Return the next slice of one shuffle of all rows, and as many replayed rows as the ordered stage has.

        An order that returns to a language has more rows than the shuffle, which then starts again.
        """
        mixed = self._shuffled([row for language in step.languages for row in self._of_language(language)], "shards")
        own_languages = members(step.shard_of)
        start = sum(len(self._of_language(language)) for stage in step.earlier for language in members(stage))
        size = sum(len(self._of_language(language)) for language in own_languages)
        own = [mixed[place % len(mixed)] for place in range(start, start + size)]
        replayed = sum(self._replayed(name) for name in values_in(step.earlier) if name not in own_languages)
        in_own = set(own)
        seen = [row for row in mixed[:start] if row not in in_own]
        return own + self._shuffled(seen, "replay")[:replayed]

    def _shuffled(self, items: list[_Item], *purpose: str) -> list[_Item]:
        # RandomState's streams are frozen, so a worker with another NumPy selects the rows that were hashed.
        order = np.random.RandomState(derive_seed(self.seed, *purpose) % 2**32).permutation(len(items))
        return [items[index] for index in order]
