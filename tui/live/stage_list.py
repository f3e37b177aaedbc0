"""A run's stages, and how far each has come."""

from collections.abc import Collection

from rich.text import Text

from framing.engine.results.figures.curves import Trace
from framing.engine.store.records import EpochRecord, StageRecord
from framing.tui.colours import language_colour
from framing.tui.widgets.grid import Grid, GridColumn


class StageList(Grid, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="stages", classes="box")
        self.border_title = "Stages"
        self._shown: tuple[Trace, Collection[str]] | None = None

    def present(self, trace: Trace, training: Collection[str]) -> None:
        """`training` holds the keys of the stages that workers have now."""
        if (trace, training) == self._shown:
            return
        self._shown = trace, training
        columns = [GridColumn("", min(9, max((len(s.label) for s in trace.stages), default=1))), GridColumn("", 16)]

        def cells(row: int) -> list[Text]:
            stage, dark = trace.stages[row], self.app.current_theme.dark
            colour = language_colour(stage.label, dark) if stage.step.languages == (stage.label,) else ""
            return [Text(stage.label, colour), _state(stage, trace.epochs[row], stage.key in training)]

        self.show(columns, len(trace.stages), cells)
        self.call_after_refresh(self.move_to, sum(stage.finished is not None for stage in trace.stages))


def _state(stage: StageRecord, epochs: tuple[EpochRecord, ...], training: bool) -> Text:
    last = epochs[-1].epoch if epochs else 0
    if stage.finished is not None:
        return Text("▶ again" if training else f"✓ kept {stage.best_epoch} of {stage.epochs}")
    if training:
        return Text(f"▶ epoch {last + 1}", "bold")
    if any(record.train_loss is None for record in epochs):
        return Text("diverged", "bold")
    return Text(f"■ epoch {last}" if last else "waiting", "dim")
