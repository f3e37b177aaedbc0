"""What one stage trains on, and a run as a list of such steps."""

from typing import Any, Literal, NamedTuple

StageKind = Literal["fine-tune", "mlm", "untrained"]


class Step(NamedTuple):
    kind: StageKind
    languages: tuple[str, ...]
    """The languages that it trains on and stops on."""
    earlier: tuple[str, ...] = ()
    """The languages of earlier stages, where replay or a shard's place depends on them."""
    shard_of: str = ""
    """Train on a mix of `languages` as large as this language's own stage would be."""
    adds: str = ""
    """The one of `languages` that the stage before did not train on."""

    @property
    def label(self) -> str:
        """It is hashed as well as shown, so the labels of released steps never change."""
        if self.kind != "fine-tune":
            return self.kind
        if self.adds:
            return f"+{self.adds}"
        if self.shard_of:
            return f"shard {len(self.earlier) + 1}"
        return self.languages[0] if len(self.languages) == 1 else "shuffled"

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Step":
        languages, earlier = tuple(fields["languages"]), tuple(fields["earlier"])
        return cls(fields["kind"], languages, earlier, fields["shard_of"], fields.get("adds", ""))


class Route(NamedTuple):
    """A run before it has a seed."""

    order: tuple[str, ...]
    """The order; the one language of a `single` or `shuffled-then-target` run; empty where there is none."""
    languages: tuple[str, ...]
    """All that it trains on, in the usual order. The threshold is tuned on these."""
    steps: tuple[Step, ...]
