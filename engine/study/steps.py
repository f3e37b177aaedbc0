"""Describes what one stage trains on, and a run as a list of such steps."""

from typing import Any, Literal, NamedTuple

from framing.data.order_text import stage_of

StageKind = Literal["fine-tune", "mlm", "untrained"]

PILOT_SEED = 2_000_000
"""Measured orders are measured with this seed. No study's own seeds reach it, so they are tested on other seeds."""


class Step(NamedTuple):
    kind: StageKind
    languages: tuple[str, ...]
    """The stage trains on these languages, and stops by their validation data."""
    earlier: tuple[str, ...] = ()
    """The languages that are replayed. For a shard, these are the stages of the order that come before it."""
    shard_of: str = ""
    """If set, the stage trains on a mix of `languages` that is as large as this stage of the order."""
    adds: str = ""
    """In the cumulative arm, this is the stage of the order that joins the earlier ones."""
    mixed: bool = False
    """Whether it is a stage of an order that mixes several languages, as in en+de."""

    @property
    def label(self) -> str:
        """Name the step. The label is hashed as well as shown, so the labels of released steps never change."""
        if self.kind != "fine-tune":
            return self.kind
        if self.adds:
            return f"+{self.adds}"
        if self.shard_of:
            return f"shard {len(self.earlier) + 1}"
        if self.mixed:
            return stage_of(self.languages)
        return self.languages[0] if len(self.languages) == 1 else "shuffled"

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Step":
        step = cls(**fields)
        return step._replace(languages=tuple(step.languages), earlier=tuple(step.earlier))


class Route(NamedTuple):
    """Describes a run before it has a seed."""

    order: tuple[str, ...]
    """The order's stages. A `single` or `shuffled-then-target` run has its one language here, and others nothing."""
    languages: tuple[str, ...]
    """Every language that the run trains on, in the usual order. Its threshold is tuned on these."""
    steps: tuple[Step, ...]
