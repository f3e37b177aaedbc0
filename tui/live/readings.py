"""The figures beside the strips, and the sentences above them."""

from typing import NamedTuple

from rich.text import Text

from framing.data.wording import points, signed_points, some
from framing.engine.results.figures.curves import Course, Point
from framing.engine.services.live import PlottedRuns
from framing.tui.colours import sign_colour
from framing.tui.text import one_line
from framing.tui.widgets.curve_shapes import reading


class Row(NamedTuple):
    label: str
    colour: str
    course: Course
    baseline: Point | None
    own_stage: int | None
    """The last of those begun that trains on this language alone."""
    training: bool

    @property
    def since_own_stage(self) -> float | None:
        if self.own_stage is None or self.own_stage == len(self.course.kept) - 1:
            return None
        then, now = self.course.kept[self.own_stage], self.course.now
        return now.y - then.y if then and now else None


def titles(rows: list[Row], baseline_name: str, at_cursor: bool) -> list[str]:
    """Each is as wide as its column, and a column that would be empty has none."""
    stale = any(row.course.last_known and not row.course.now for row in rows)
    spread = any(point.spread for row in rows for part in row.course.curve for point in part)
    has_baseline = any(row.baseline for row in rows)
    return [
        ("here" if at_cursor else "kept").rjust(5 + stale + 5 * spread),
        " vs own" * any(row.own_stage is not None for row in rows),
        f" {baseline_name}" * has_baseline,
        "    Δ" * has_baseline,
    ]


def figures(row: Row, x: float | None, dark: bool) -> list[Text]:
    point = row.course.now if x is None else reading(row.course.curve, x)
    value = Text(_score(point), "bold")
    if x is None and point is None and row.course.last_known:
        value = Text(f"({_score(row.course.last_known)})", "dim")
    gap = point.y - row.baseline.y if point and row.baseline else None
    baseline = Text(points(row.baseline.y, 1) if row.baseline else "", "dim")
    return [value, _signed(row.since_own_stage if x is None else None, dark), baseline, _signed(gap, dark)]


def _score(point: Point | None) -> str:
    return "" if point is None else points(point.y, 1) + (f"±{points(point.spread, 1)}" if point.spread else "")


def _signed(difference: float | None, dark: bool) -> Text:
    return Text() if difference is None else Text(signed_points(difference, 1), sign_colour(difference, dark))


def headline(plotted: PlottedRuns, rows: list[Row], baseline_name: str, dark: bool) -> list[Text]:
    """What trains now, where the run stands, and what it has lost."""
    mean, *languages = rows
    parts = [_activity(plotted)]
    if (now := mean.course.now) and mean.baseline:
        gap = now.y - mean.baseline.y
        amount = points(abs(gap), 1)
        words = "level with" if float(amount) == 0 else f"{amount} {'above' if gap > 0 else 'below'}"
        done = all(subject.run.finished for subject in plotted.subjects)
        parts.append(
            Text.assemble(
                "Mean ", (words, f"bold {sign_colour(gap, dark)}"), f" {baseline_name}", " so far" * (not done)
            )
        )
    changes = [(change, row) for row in languages if (change := row.since_own_stage) is not None]
    if changes and (worst := min(changes, key=lambda change: change[0]))[0] <= -0.0005:
        lost = one_line(worst[1].label, f"bold {worst[1].colour}")
        parts.append(Text.assemble("Lost most since its own stage: ", lost, " ", _signed(worst[0], dark)))
    elif changes:
        parts.append(Text("No language has lost since its own stage"))
    elif any(row.course.last_known and not row.course.now for row in languages):
        parts.append(Text("(…) is from an earlier stage: watch=current validates no other", "dim"))
    return [part for part in parts if part]


def _activity(plotted: PlottedRuns) -> Text:
    stages, status = plotted.own.stages, plotted.run.status
    if not (waiting := [stage.label for stage in stages if stage.finished is None]):
        return Text()
    verb = {"running": "▶ Training", "queued": "Waiting to train"}.get(status, f"{status.capitalize()} in")
    place = f", stage {len(stages) - len(waiting) + 1} of {len(stages)}" * (len(stages) > 1)
    following = f", then {some(waiting[1:], 3)}" if waiting[1:] else ""
    return Text.assemble(one_line(f"{verb} {waiting[0]}", "bold"), place, one_line(following, "dim"))
