"""Words the line above Live's plots, which says what the run is doing and how it is going."""

from collections.abc import Sequence

from rich.text import Text

from framing.data.wording import points, some
from framing.engine.services.live import PlottedRuns
from framing.engine.store.records import WorkerRecord
from framing.tui.live.picture import Picture, Row
from framing.tui.text import one_line
from framing.tui.widgets.chart import shortened

_LONGEST_NAME = 24
_SMALLEST_LOSS = 0.0005


def headline(picture: Picture, workers: Sequence[WorkerRecord], width: int) -> Text:
    """Join as many of the parts as fit on one line. The first matters most."""
    line = Text()
    parts = [_activity(picture.plotted, workers), _standing(picture), _forgetting(picture), _following(picture.plotted)]
    for part in parts:
        if part and not line:
            line = part
        elif part and line.cell_len + len(" · ") + part.cell_len <= width:
            line = Text(" · ").join([line, part])
    return line


def _activity(plotted: PlottedRuns, workers: Sequence[WorkerRecord]) -> Text:
    stages, status = plotted.own.stages, plotted.run.status
    waiting = [stage for stage in stages if stage.finished is None]
    if not waiting:
        return Text("▶ Training again, to rebuild its weights", "bold") if status == "running" else Text()
    name = shortened(waiting[0].label, _LONGEST_NAME)
    place = f", stage {len(stages) - len(waiting) + 1} of {len(stages)}" if len(stages) > 1 else ""
    if status == "queued":
        return Text.assemble(one_line(f"Waiting to train {name}", "bold"), place)
    if status != "running":
        return Text.assemble(one_line(f"{status.capitalize()} in {name}", "bold"), place)
    worker = next((worker for worker in workers if worker.stage == waiting[0].key), None)
    if worker is not None and not worker.epoch:
        amount = f", {worker.done:,} of {worker.total:,}" if worker.total else ""
        return Text.assemble(one_line(f"▶ Preparing {name}", "bold"), place, one_line(f": {worker.phase}{amount}"))
    epoch = "" if worker is None else f", epoch {worker.epoch}"
    return Text.assemble(one_line(f"▶ Training {name}", "bold"), place, epoch)


def _standing(picture: Picture) -> Text:
    """A run is set against its baseline only once both have finished."""
    mean, plotted = picture.rows[0], picture.plotted
    if mean.course.now is None:
        return Text()
    score = (points(mean.course.now.y, 1), "bold")
    own = plotted.subjects[0]
    if not own.finished:
        return Text.assemble("mean ", score, " so far")
    whose = "These seeds'" if len(own.seeds) > 1 else "This run's"
    text = Text.assemble(f"{whose} validation mean is ", score)
    if mean.baseline is not None and plotted.baseline is not None:
        name = shortened(plotted.baseline.name, _LONGEST_NAME)
        text.append_text(one_line(f", against {points(mean.baseline.y, 1)} for {name}"))
    return text


def _forgetting(picture: Picture) -> Text:
    languages = picture.rows[1:]
    losers = [row for row in languages if _loss(row) >= _SMALLEST_LOSS]
    if losers:
        worst = max(losers, key=_loss)
        name = one_line(shortened(worst.label, _LONGEST_NAME), f"bold {worst.colour}")
        return Text.assemble(name, f" has lost {points(_loss(worst), 1)} since its own stage")
    if any(row.course.now is None and row.course.last_known is not None for row in languages):
        return Text("With watch=current, scores in brackets are from earlier stages", "dim")
    return Text()


def _loss(row: Row) -> float:
    return -(row.since_own or 0)


def _following(plotted: PlottedRuns) -> Text:
    later = [stage.label for stage in plotted.own.stages if stage.finished is None][1:]
    return one_line(f"then {some(later, 3)}", "dim") if later else Text()
