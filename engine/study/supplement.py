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

    @cached_property
    def key(self) -> str:
        later = [self.written] if self.written else []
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
        return cls(**fields | {"labelled": labelled, "unlabelled": tuple(fields["unlabelled"])})


def translation_key(document: Document, target: str) -> str:
    return f"{document.language}>{target} {document.id}"
