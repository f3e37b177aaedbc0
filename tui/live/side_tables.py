"""The tables beside Live's plots: the score of each language, the overlaid runs, and the run's stages."""

from collections.abc import Collection, Sequence

from rich.text import Text

from framing.data.wording import points, signed_points
from framing.engine.results.figures.curves import Point, Trace
from framing.engine.store.records import EpochRecord, StageRecord
from framing.tui.colours import sign_colour
from framing.tui.live.picture import Picture, Row
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.chart import shortened
from framing.tui.widgets.grid import Grid, GridColumn

_BARS = "▁▂▃▄▅▆"
_TREND_WIDTH = 8
_LONGEST_NAME_WHEN_NARROW, _LONGEST_NAME = 12, 24


class _SideTable(Grid):
    def fill(self, columns: Sequence[tuple[str, list[Text]]], left_aligned: int = 1) -> int:
        """Show these titles with their cells, leaving out empty columns. Return the width that the box needs."""
        kept = [(title, cells) for title, cells in columns if any(cells)]
        shapes = []
        for place, (title, cells) in enumerate(kept):
            width = max(text.cell_len for text in (*cells, *Text(title).split("\n")))
            shapes.append(GridColumn(title, width, right=place >= left_aligned))
        count = len(columns[0][1])
        self.show(shapes, count, lambda row: [cells[row] for _, cells in kept], gap=1)
        border_and_scroll_bar = 4
        return sum(shape.width + 1 for shape in shapes) + border_and_scroll_bar

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """The left and right arrows belong to the plots' cursor."""
        return action != "slide" and super().check_action(action, parameters)


class LanguageTable(_SideTable):
    """Its cursor chooses the language that the score plot draws."""

    def __init__(self) -> None:
        super().__init__(id="languages", classes="box")

    def present(self, picture: Picture, x: float | None, pinned: Collection[str], wide: bool) -> int:
        """Show the kept scores, or those at `x` if the plots have a cursor. Return the width that the box needs."""
        rows, plotted, dark = picture.rows, picture.plotted, self.app.current_theme.dark
        longest = _LONGEST_NAME if wide else _LONGEST_NAME_WHEN_NARROW
        columns = [("", [_name(row, row.key in pinned, longest) for row in rows])]
        if wide and getattr(self.app, "braille", True):
            columns.append(("", _trends(rows)))
        finished = plotted.subjects[0].finished
        title = "here" if x is not None else "final" if finished else "now"
        columns.append((title, [_score(row, x) for row in rows]))
        if x is None:
            columns.append(("since\nown", [_signed(row.since_own, dark) for row in rows]))
        subtitle = "↑↓ chooses a line"
        baseline = plotted.baseline
        if baseline is not None and x is None:
            name = "shuffled" if baseline.run.arm == "shuffled" else "baseline"
            if wide or not finished:
                columns.append((name, [Text(_number(row.baseline), "dim") for row in rows]))
            if baseline.finished and not finished:
                subtitle = f"{name} at its end"
            if baseline.finished and finished:  # a run that is still training is never set against a finished one
                subtitle = f"Δ is from {name}"
                columns.append(("Δ", [_signed(_lead(row), dark) for row in rows]))
        set_title(self, one_line(f"By {plotted.unit}").plain)
        set_subtitle(self, subtitle)
        return self.fill(columns)


class RunTable(_SideTable, can_focus=False):
    """The legend for several overlaid runs, with each one's score on the selected language."""

    def __init__(self) -> None:
        super().__init__(id="runs", classes="box")
        self.border_title = "Runs"

    def present(self, runs: Sequence[Row], x: float | None, longest: int) -> int:
        names = [Text.assemble((f"{row.key} ", row.colour), _name(row, False, longest)) for row in runs]
        return self.fill([("", names), ("", [_score(row, x) for row in runs])])


class StageTable(_SideTable, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="stages", classes="box")
        self.border_title = "Stages"

    def present(self, trace: Trace, longest: int) -> None:
        done = sum(stage.finished is not None for stage in trace.stages)
        names, states = [], []
        for place, (stage, epochs) in enumerate(zip(trace.stages, trace.epochs, strict=True)):
            names.append(Text(shortened(one_line(stage.label).plain, longest)))
            states.append(_stage_state(stage, epochs, training=place == done and trace.run.status == "running"))
        self.fill([("", names), ("", states)], left_aligned=2)
        self.call_after_refresh(self.move_to, done)


def _name(row: Row, pinned: bool, longest: int) -> Text:
    name = Text(shortened(one_line(row.label).plain, longest), f"bold {row.colour}")
    if pinned:
        name.append(" ●")
    if row.training:
        name.append(" ▶")
    return name


def _number(point: Point | None) -> str:
    if point is None:
        return ""
    if point.spread:
        return f"{points(point.y, 1)}±{points(point.spread, 1)}"
    return points(point.y, 1)


def _score(row: Row, x: float | None) -> Text:
    """A score that only an earlier stage measured stands in brackets."""
    if x is not None:
        return Text(_number(row.course.at(x)), "bold")
    if row.course.now is None and row.course.last_known is not None:
        return Text(f"({_number(row.course.last_known)})", "dim")
    return Text(_number(row.course.now), "bold")


def _lead(row: Row) -> float | None:
    if row.course.now is None or row.baseline is None:
        return None
    return row.course.now.y - row.baseline.y


def _signed(difference: float | None, dark: bool) -> Text:
    if difference is None:
        return Text()
    return Text(signed_points(difference, 1), sign_colour(difference, dark))


def _trends(rows: Sequence[Row]) -> list[Text]:
    """Draw each row's epochs as a few bars, on a scale that all rows share."""
    series = [[point.y for part in row.course.parted()[0] for point in part] for row in rows]
    every = [y for ys in series for y in ys]
    low, high = min(every, default=0), max(every, default=0)
    trends = []
    for row, ys in zip(rows, series, strict=True):
        if len(ys) > _TREND_WIDTH:
            ys = [ys[step * (len(ys) - 1) // (_TREND_WIDTH - 1)] for step in range(_TREND_WIDTH)]
        bars = "".join(_BARS[round((len(_BARS) - 1) * (y - low) / (high - low or 1))] for y in ys)
        trends.append(Text(bars.ljust(_TREND_WIDTH) if bars else "", row.colour))
    return trends


def _stage_state(stage: StageRecord, epochs: Sequence[EpochRecord], training: bool) -> Text:
    last = epochs[-1].epoch if epochs else 0
    if stage.finished is not None:
        return Text(f"✓ kept epoch {stage.best_epoch} of {stage.epochs}" if stage.epochs else "✓")
    if training:
        return Text(f"▶ epoch {last + 1}" if last else "▶ starting", "bold")
    if any(record.train_loss is None for record in epochs):
        return Text("✗ diverged", "bold")
    return Text(f"■ after epoch {last}" if last else "· waiting", "dim")
