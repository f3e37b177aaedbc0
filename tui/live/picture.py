"""Works out what Live's plots and its table of languages show. It touches no widget, so it can run in a thread."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from rich.cells import cell_len
from textual.theme import Theme

from framing.data.corpus import in_usual_order
from framing.engine.results.figures.curves import Axis, Course, Measure, Point, Span
from framing.engine.services.live import PlottedRuns, Subject
from framing.tui.colours import baseline_colour, faint_colour, language_colours, muted_colour, series_colour
from framing.tui.text import one_line
from framing.tui.widgets.chart import Chart, Line, StageMark, round_limits

MEAN = ""
"""Stands for the mean where a language is expected. No language has an empty name, though one may be called "mean"."""
_MOST_COLOURED = 12
_TRAINING_LOSS_COLOUR = 10
_CLOSEST_ZOOM = 256


@dataclass(frozen=True)
class PlotOptions:
    """How the user has chosen to look at the curves."""

    axis: Axis = "examples"
    smoothing: float = 0.0
    log: bool = False
    layout: Literal["few", "overlay", "strips"] = "few"
    """The score plot has a few lines, or a line for every language. Or else each language has a small plot."""
    selected: str | None = None
    """The language under the table's cursor. Until the user moves that, it is None, and follows the training."""
    pinned: frozenset[str] = frozenset()
    """The languages that are drawn even when they are not selected."""
    window: tuple[float, float] | None = None
    """The part of the x axis that is in view, if the user has zoomed in."""

    def zoomed(self, factor: float, centre: float | None, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        if centre is None:
            centre = (start + stop) / 2
        return self._framed(centre, max((stop - start) / factor, end / _CLOSEST_ZOOM), end)

    def panned(self, share: float, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        return self._framed((start + stop) / 2 + share * (stop - start), stop - start, end)

    def _framed(self, centre: float, width: float, end: float) -> "PlotOptions":
        if width >= end * 0.999:
            return replace(self, window=None)
        start = max(0.0, min(centre - width / 2, end - width))
        return replace(self, window=(start, start + width))


class Row(NamedTuple):
    """The scores of one language, of the mean over the trained languages, or of one of several runs."""

    key: str
    """The language, or MEAN, or a run's letter."""
    label: str
    colour: str
    course: Course
    baseline: Point | None = None
    """The baseline's final score. It is None until the baseline has finished."""
    since_own: float | None = None
    """The change in the kept score since the last stage that trained on this language."""
    training: bool = False


class Picture(NamedTuple):
    plotted: PlottedRuns
    rows: list[Row]
    """The mean comes first, and then the languages in the order of training."""
    runs: list[Row]
    """Each plotted run's score on what is selected. It is empty unless the user has overlaid several runs."""
    selected: str
    spans: list[Span]
    end: float
    """The end of the x axis when it is not zoomed."""
    scores: Chart
    loss: Chart
    losses: list[Row]
    strips: list[Chart]
    """A chart for each of `rows`, in the layout "strips"."""


def picture(plotted: PlottedRuns, options: PlotOptions, theme: Theme) -> Picture:
    return _Painter(plotted, options, theme).picture()


def _letter(place: int) -> str:
    return chr(ord("A") + place)


def _line(row: Row) -> Line:
    led, rolled_back = row.course.parted()
    return Line(one_line(row.label).plain, row.colour, led, rolled_back=rolled_back)


class _Painter:
    def __init__(self, plotted: PlottedRuns, options: PlotOptions, theme: Theme) -> None:
        self._plotted, self._options, self._dark = plotted, options, theme.dark
        self._foreground = theme.foreground or muted_colour(theme.dark)
        self._own = plotted.subjects[0]
        self._spans = {subject.run.id: subject.spans(options.axis) for subject in plotted.subjects}
        self._own_spans = self._spans[plotted.run.id]

        stages = plotted.own.stages
        waiting = [stage for stage in stages if stage.finished is None]
        self._in_training = waiting[0] if waiting and plotted.run.status == "running" else None
        trained = [name for stage in stages if stage.step.kind == "fine-tune" for name in stage.step.languages]
        validated = in_usual_order(name for subject in plotted.subjects for name in subject.seeds[0].languages)
        self._languages = list(dict.fromkeys([*trained, *plotted.run.languages, *validated]))
        self._colours = language_colours(in_usual_order(self._languages), theme.dark, [baseline_colour(theme.dark)])
        self._end = self._axis_end()

    def picture(self) -> Picture:
        rows = [self._row(MEAN), *(self._row(language) for language in self._languages)]
        selected = self._selected()
        runs = self._run_rows(selected)
        losses = self._loss_rows()
        if runs:  # their names are long, so a line has only the letter under which the table of runs lists it
            score_lines = [_line(row)._replace(label=row.key) for row in reversed(runs)]
            loss_lines = [_line(row)._replace(label=row.key) for row in reversed(losses)]
        else:
            score_lines = self._language_lines(rows, selected)
            loss_lines = [_line(row) for row in losses]

        frame = self._frame()
        scores = replace(frame, lines=tuple(score_lines), y_factor=100)
        loss = replace(frame, lines=tuple(loss_lines), log=self._options.log, names_stages=False)
        strips = self._strips(rows, scores) if self._options.layout == "strips" else []
        if not self._own_spans:
            loss = replace(loss, empty="")
        return Picture(self._plotted, rows, runs, selected, self._own_spans, self._end, scores, loss, losses, strips)

    # The figures

    def _course(self, subject: Subject, measure: Measure, key: str) -> Course:
        languages = self._plotted.run.languages if key == MEAN else (key,)
        spans = self._spans[subject.run.id]
        course = subject.course(measure, languages, spans)
        if key == MEAN and measure != "train_loss":
            # With watch=current, a stage validates only some of the languages, and so has no mean over them all.
            whole = [span for span, kept in zip(spans, course.kept, strict=True) if kept is not None]
            parts = [part for part in course.curve if any(span.start < part[0].x <= span.end for span in whole)]
            course = course._replace(curve=tuple(parts))
        return course.smoothed(self._options.smoothing)

    def _row(self, key: str) -> Row:
        course = self._course(self._own, self._plotted.measure, key)
        baseline = self._plotted.baseline
        final = self._course(baseline, self._plotted.measure, key).now if baseline and baseline.finished else None
        if key == MEAN:
            return Row(key, "mean", self._foreground, course, final)
        training = self._in_training is not None and key in self._in_training.step.languages
        return Row(key, key, self._colours[key], course, final, self._since_own_stage(key, course), training)

    def _since_own_stage(self, language: str, course: Course) -> float | None:
        begun = self._plotted.own.stages[: len(course.kept)]
        own = [place for place, stage in enumerate(begun) if language in stage.step.languages]
        if not own or own[-1] == len(begun) - 1:
            return None
        then, now = course.kept[own[-1]], course.now
        return now.y - then.y if then and now else None

    def _selected(self) -> str:
        """Unless the user has chosen, select the language of the latest stage, if that stage has just one."""
        if self._options.selected in (MEAN, *self._languages):
            return self._options.selected or MEAN
        begun = self._plotted.own.stages[: len(self._own_spans)]
        latest = self._in_training or (begun[-1] if begun else None)
        if self._plotted.has_several or latest is None or len(latest.step.languages) != 1:
            return MEAN
        return latest.step.languages[0]

    def _run_colour(self, place: int) -> str:
        if self._plotted.subjects[place].is_baseline:
            return baseline_colour(self._dark)
        others = [series_colour(n, self._dark) for n in range(_MOST_COLOURED)]
        others.remove(baseline_colour(self._dark))
        return others[place % len(others)]

    def _run_rows(self, selected: str) -> list[Row]:
        if not self._plotted.has_several:
            return []
        rows = []
        for place, subject in enumerate(self._plotted.subjects):
            course = self._course(subject, self._plotted.measure, selected)
            rows.append(Row(_letter(place), subject.name, self._run_colour(place), course))
        return rows

    def _loss_rows(self) -> list[Row]:
        def validation_loss(subject: Subject) -> Course:
            return subject.own_loss(self._spans[subject.run.id]).smoothed(self._options.smoothing)

        if self._plotted.has_several:
            subjects = enumerate(self._plotted.subjects)
            return [Row(_letter(n), one.name, self._run_colour(n), validation_loss(one)) for n, one in subjects]
        return [
            Row(
                "training",
                "training",
                series_colour(_TRAINING_LOSS_COLOUR, self._dark),
                self._course(self._own, "train_loss", MEAN),
            ),
            Row("validation", "validation", self._foreground, validation_loss(self._own)),
        ]

    # The lines

    def _language_lines(self, rows: list[Row], selected: str) -> list[Line]:
        """Return the score plot's lines for one run, with the most important last."""
        mean, *languages = rows
        in_front = {selected, *self._options.pinned}
        lines = []
        if self._options.layout == "overlay" or not mean.course.curve:
            for row in languages:
                if row.key not in in_front and len(languages) > _MOST_COLOURED:
                    lines.append(Line("", faint_colour(self._dark), _line(row).curve))
                elif row.key not in in_front:
                    lines.append(_line(row))
        lines += self._baseline_lines(MEAN)
        if len(self._plotted.run.languages) > 1 or not in_front & set(self._plotted.run.languages):
            lines.append(_line(mean))
        return lines + [_line(row) for row in languages if row.key in in_front]

    def _baseline_lines(self, key: str) -> list[Line]:
        """Draw the baseline against the same x axis, so that like is compared with like.

        Once the baseline has finished, its final score goes on to the right as a dashed level. If it trained for longer
        than the axis shows, that level spans the whole plot, but only when this run has finished too.
        """
        baseline = self._plotted.baseline
        if baseline is None:
            return []
        course = self._course(baseline, self._plotted.measure, key)
        curve = Line(one_line(baseline.name).plain, baseline_colour(self._dark), course.parted()[0])
        final = course.now
        right_edge = self._options.window[1] if self._options.window else self._end
        if not baseline.finished or final is None or (final.x >= right_edge and not self._own.finished):
            return [curve]
        start = final.x if final.x < right_edge else 0.0
        level = curve._replace(curve=((Point(start, final.y), Point(right_edge, final.y)),), dotted=True)
        return [curve._replace(label=""), level]

    def _strips(self, rows: list[Row], scores: Chart) -> list[Chart]:
        """All strips share one y axis, so that their heights and slopes can be compared."""
        low, high = scores.x_range
        by_row = []
        for row in rows:
            baseline = self._baseline_lines(row.key)
            if row.key != MEAN:  # naming it once is enough
                baseline = [line._replace(label="") for line in baseline]
            by_row.append((*baseline, _line(row)))
        segments = [part for lines in by_row for line in lines for part in (*line.curve, *line.rolled_back)]
        ys = [point.y for part in segments for point in part if low <= point.x <= high]
        shared = (min(ys), max(ys)) if ys else ()
        strips = []
        for row, lines in zip(rows, by_row, strict=True):
            empty = f"{one_line(row.label).plain} has no score here."
            strips.append(replace(scores, lines=lines, y_includes=shared, empty=empty if ys else scores.empty))
        return strips

    # The frame

    def _axis_end(self) -> float:
        """While a run grows, its axis ends at a round number, so that the axis seldom moves."""
        ends = []
        for subject in self._plotted.subjects:
            spans = self._spans[subject.run.id]
            if not spans or not spans[-1].end or (subject.is_baseline and not self._plotted.has_several):
                continue
            growing = subject.run.status == "running"
            ends.append(round_limits(0, spans[-1].end * 1.03, steps=8)[1] if growing else spans[-1].end)
        return max(ends, default=1e-9)

    def _frame(self) -> Chart:
        """Return a chart without lines, with all that the two plots have in common."""
        names = ["validation", *(subject.name for subject in self._plotted.subjects[1:]), *self._languages]
        if self._plotted.has_several:
            names = ["A B C"]
        return Chart(
            lines=(),
            x_range=self._options.window or (0.0, self._end),
            stages=self._stage_marks(),
            diverged=tuple(span.end for spans in self._spans.values() for span in spans if span.diverged),
            whole_x=self._options.axis != "seconds",
            growing=any(subject.run.status == "running" for subject in self._plotted.subjects),
            margin=1 + max(cell_len(name) for name in names),
            empty=self._why_empty(),
        )

    def _stage_marks(self) -> tuple[StageMark, ...]:
        spans = list(self._own_spans)
        stages = self._plotted.own.stages
        if spans and len(spans) < len(stages) and stages[len(spans)] is self._in_training:
            spans.append(Span(stages[len(spans)].label, spans[-1].end, spans[-1].end, (), diverged=False))
        marks = []
        for span, stage in zip(spans, stages, strict=False):
            languages = stage.step.languages
            colour = self._colours.get(languages[0], self._foreground) if len(languages) == 1 else self._foreground
            label = one_line(span.label).plain
            marks.append(StageMark(span.start, label, colour, span.end, span.kept, stage is self._in_training))
        return tuple(marks)

    def _why_empty(self) -> str:
        stages = self._plotted.own.stages
        if all(stage.step.kind == "untrained" for stage in stages):
            return "This run trains nothing. Press t for its test scores."
        if not self._own_spans:
            return "The curves will begin when the first epoch ends."
        if stages[len(self._own_spans) - 1].step.kind == "mlm":
            return "Masked-language-model training has no F1."
        return "No epoch in view measured this."
