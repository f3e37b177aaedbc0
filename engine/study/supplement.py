"""What a study reads besides its corpus. It is stored at launch, as the corpus is."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from functools import cached_property

from framing.data.corpus import Document
from framing.engine.study.hashing import digest


@dataclass(frozen=True)
class Supplement:
    labelled: tuple[Document, ...] = ()
    """Further training documents, with their labels already mapped onto the task's."""
    unlabelled: tuple[str, ...] = ()
    translations: dict[str, str] = field(default_factory=dict)
    """Supplied translations, by `translation_key`."""
    translator_revision: str = ""
    written: dict[str, str] = field(default_factory=dict)
    """What the translator is told of a language, where its name would mislead: zh-Hant for zh."""
    ties: tuple[tuple[int, int], ...] = ()
    """Pairs of an index into `labelled` and that of a corpus document which it translates, or shares a group with.

    It trains only under the seeds under which that document does.
    """

    @cached_property
    def key(self) -> str:
        later = [part for part in (self.written, self.ties) if part]
        return digest(self.labelled, self.unlabelled, self.translations, self.translator_revision, *later)

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps(asdict(self)).encode())

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> "Supplement":
        fields = json.loads(zlib.decompress(snapshot))
        labelled = tuple(
            Document(language, id_, split, text, tuple(labels), group)
            for language, id_, split, text, labels, group in fields["labelled"]
        )
        ties = tuple(tuple(pair) for pair in fields.get("ties", ()))
        return cls(**fields | {"labelled": labelled, "unlabelled": tuple(fields["unlabelled"]), "ties": ties})


def translation_key(document: Document, target: str) -> str:
    return f"{document.language}>{target} {document.id}"
