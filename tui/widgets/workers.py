"""What each worker is doing: a line each, with its progress."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from framing.engine.store.records import WorkerRecord
from framing.tui.text import one_line
from framing.tui.widgets.grid import Grid, GridColumn


class WorkerList(Grid):
    def __init__(self, classes: str | None = None) -> None:
        super().__init__(id="workers", classes=classes)
        self.records: Sequence[WorkerRecord] = ()
        self._stage_names: Mapping[str, str] = {}
        self._followed = ""
        self._shown: object = None

    def present(self, workers: Sequence[WorkerRecord], stage_names: Mapping[str, str], followed: str = "") -> None:
        self.records, self._stage_names, self._followed = workers, stage_names, followed
        self.on_resize()

    def on_resize(self) -> None:
        width = max(10, self.size.width - self.GAP - 1)
        rows = [self._fitted(worker, width) for worker in self.records]
        if (rows, width) != self._shown:
            self._shown = rows, width
            self.show([GridColumn("", width)], len(rows), lambda row: [rows[row]])

    def _fitted(self, worker: WorkerRecord, width: int) -> Text:
        """The progress matters more than the device's name."""
        names = (f"worker {worker.name} {worker.device}".strip(), f"worker {worker.name}", worker.name)
        lines = [self._line(worker, name, bar_width=min(30, width // 10)) for name in names]
        return next((line for line in lines if line.cell_len <= width), lines[-1])

    def _line(self, worker: WorkerRecord, name: str, bar_width: int) -> Text:
        parts = [one_line("▸ " * (worker.name == self._followed) + name, "bold")]
        if worker.stage:
            parts.append(one_line(self._stage_names.get(worker.stage, "")))
        parts.append(one_line(f"epoch {worker.epoch} {worker.phase}" if _in_epoch(worker) else worker.phase))
        if worker.stage and worker.total > 0:
            share = min(1.0, max(0.0, worker.done / worker.total))
            filled = round(share * bar_width)
            bar = ("━" * filled, self.app.current_theme.primary), ("─" * (bar_width - filled), "dim")
            amount = f"{worker.done:,}/{worker.total:,}" if worker.phase.endswith("(MB)") else f"{share:4.0%}"
            parts.append(Text.assemble(*bar, f" {amount}"))
        if _in_epoch(worker) and worker.patience:
            parts.append(Text(f"patience {worker.stale_epochs}/{worker.patience}"))
        return Text(" · ").join(parts)


def _in_epoch(worker: WorkerRecord) -> bool:
    return bool(worker.stage and worker.epoch)
