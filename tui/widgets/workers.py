"""Shows what each worker is doing, on a line with its progress."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from framing.engine.store.records import WorkerRecord
from framing.tui.text import one_line
from framing.tui.widgets.chart import shortened
from framing.tui.widgets.grid import Grid, GridColumn

_LONGEST_BAR = 30


def progress_bar(share: float, width: int, colour: str) -> Text:
    filled = round(min(1.0, max(0.0, share)) * width)
    return Text.assemble(("━" * filled, colour), ("─" * (width - filled), "dim"))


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
        """Shorten the worker's name until its line fits, since the progress matters more than the device."""
        device = f"{worker.device}, as torch cannot use the GPU" if worker.cpu_fallback else worker.device
        for name in (f"worker {worker.name} {device}", f"worker {worker.name}", worker.name):
            line = self._line(worker, name, width)
            if line.cell_len <= width:
                break
        return line

    def _line(self, worker: WorkerRecord, name: str, width: int) -> Text:
        parts = [one_line(f"▸ {name}" if worker.name == self._followed else name, "bold")]
        if not worker.stage:
            return Text(" · ").join([*parts, one_line(worker.phase)])
        parts.append(one_line(shortened(self._stage_names.get(worker.stage, ""), max(8, width // 5))))
        parts.append(one_line(f"epoch {worker.epoch} {worker.phase}" if worker.epoch else worker.phase))
        if worker.total > 0:
            share = min(1.0, worker.done / worker.total)
            bar = progress_bar(share, min(_LONGEST_BAR, width // 10), self.app.current_theme.primary)
            # Before its first epoch, a worker counts texts or megabytes, and within an epoch it counts steps.
            parts.append(bar.append(f" {share:4.0%}" if worker.epoch else f" {worker.done:,}/{worker.total:,}"))
        if worker.epoch and worker.patience:
            parts.append(Text(f"patience {worker.stale_epochs}/{worker.patience}"))
        return Text(" · ").join(parts)
