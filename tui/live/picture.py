"""The lines, strips and legend that runs give, looked at in a certain way."""

from dataclasses import replace
from typing import NamedTuple

from textual.theme import Theme

from framing.data.corpus import in_usual_order
from framing.engine.results.figures.curves import Course, Measure, Span
from framing.engine.services.live import PlottedRuns
from framing.tui.colours import faint_colour, language_colours, muted_colour, series_colour
from framing.tui.live.plot_options import PlotOptions
from framing.tui.live.readings import Row
from framing.tui.live.strip_chart import Band, StripChart
from framing.tui.widgets import curve_shapes
from framing.tui.widgets.chart import Chart, Line, StageMark, with_room

_MOST_COLOURED = 12


class LegendEntry(NamedTuple):
    """A row of the legend."""

    key: str
    label: str
    name: str
    colour: str
    f1: Course
    loss: Course
    dotted: bool = False
    drawn: bool = True


class Picture(NamedTuple):
    entries: list[LegendEntry]
    rows: list[Row]
    """The mean, and the languages in the order of training."""
    baseline_name: str
    spans: list[Span]
    end: float
    f1: Chart
    loss: Chart
    strips: StripChart


def picture(plotted: PlottedRuns, options: PlotOptions, theme: Theme) -> Picture:
    painter = _Painter(plotted, options, theme)
    subjects = plotted.subjects[: 1 if options.in_strips else None]
    growing = [subject.run.status == "running" for subject in subjects]
    ends = [(own[-1].end, grows) for own, grows in zip(painter.spans, growing, strict=False) if own and own[-1].end]
    end = max((with_room(0, last * 1.03, steps=8)[1] if grows else last for last, grows in ends), default=1.0)
    diverged = tuple(span.end for spans in painter.spans[: len(subjects)] for span in spans if span.diverged)
    shown, stages = options.window or (0.0, end), painter.stage_marks()
    empty = _why_empty(plotted, bool(painter.spans[0]), bool(painter.on) or options.in_strips)
    base = Chart((), shown, stages, diverged, whole_x=options.axis != "seconds", growing=any(growing), empty=empty)
    entries, rows = (painter.losses(), painter.rows()) if options.in_strips else (painter.entries(), [])
    drawn = [entry for entry in entries if entry.drawn and (options.in_strips or entry.key not in options.hidden)]
    drawn.sort(key=lambda entry: (entry.key == options.top, entry.dotted, entry.key in painter.training))
    f1 = tuple(painter.line(entry, entry.f1) for entry in drawn if entry.f1.curve)
    loss = tuple(painter.line(entry, entry.loss) for entry in drawn)
    bands = tuple(Band(_line("", row.colour, row.course), row.baseline.y if row.baseline else None) for row in rows)
    baseline = next((subject.run for subject in plotted.subjects if subject.is_baseline), None)
    return Picture(
        entries,
        rows,
        "shuffled" if baseline and baseline.arm == "shuffled" else "baseline",
        painter.spans[0],
        end,
        replace(base, lines=f1, y_factor=100, margin=9),
        replace(base, lines=loss, log=options.log, margin=9, names_stages=not options.in_strips),
        StripChart(bands, shown, stages, diverged, zoomed=bool(options.window)),
    )


def _line(label: str, colour: str, course: Course, dotted: bool = False) -> Line:
    led, rolled_back = course.parted()
    return Line(label, colour, led, dotted, rolled_back)


class _Painter:
    def __init__(self, plotted: PlottedRuns, options: PlotOptions, theme: Theme) -> None:
        self._plotted, self._options, self._dark = plotted, options, theme.dark
        self._foreground = theme.foreground or muted_colour(theme.dark)
        self.spans = [subject.spans(options.axis) for subject in plotted.subjects]
        self._languages = in_usual_order(code for subject in plotted.subjects for code in subject.seeds[0].languages)
        self.on = [code for code in self._languages if code not in options.hidden]
        self._colours = language_colours(in_usual_order([*self._languages, *plotted.run.languages]), theme.dark)
        waiting = (stage for stage in plotted.own.stages if stage.finished is None)
        self._current = next(waiting, None) if plotted.run.status == "running" else None
        self.training = self._current.step.languages if self._current else ()

    def _course(self, subject: int, measure: Measure, languages: list[str]) -> Course:
        return self._smoothed(self._plotted.subjects[subject].course(measure, languages, self.spans[subject]))

    def _smoothed(self, course: Course) -> Course:
        if not (weight := self._options.smoothing):
            return course
        return course._replace(curve=tuple(curve_shapes.smoothed(points, weight) for points in course.curve))

    def line(self, entry: LegendEntry, course: Course) -> Line:
        """Of more languages than there are colours, only the chosen one and the one in training stand out."""
        crowded = len(self.on) > _MOST_COLOURED and entry.key in self.on
        if crowded and entry.key != self._options.top and (entry.key,) != self.training:
            return _line("", faint_colour(self._dark), course)._replace(rolled_back=())
        return _line(entry.label, entry.colour, course, entry.dotted)

    def stage_marks(self) -> tuple[StageMark, ...]:
        spans, stages = self.spans[0], self._plotted.own.stages
        reached = spans[-1].end if spans else 0
        begun = [Span(s.label, reached, reached, (), False) for s in stages[len(spans) :][:1] if s is self._current]
        return tuple(
            StageMark(
                span.start,
                span.label,
                self._colours.get(span.label, self._foreground),
                span.end,
                span.kept,
                stage is self._current,
            )
            for span, stage in zip([*spans, *begun], stages, strict=False)
        )

    def rows(self) -> list[Row]:
        run, stages = self._plotted.run, self._plotted.own.stages
        base = next((place for place, subject in enumerate(self._plotted.subjects) if subject.is_baseline), None)
        own = {s.step.languages: place for place, s in enumerate(stages[: len(self.spans[0])]) if s.step.kind != "mlm"}
        order = [stage.step.languages[0] for stage in stages if len(stage.step.languages) == 1]

        def row(label: str, colour: str, of: list[str], own_stage: int | None, training: bool) -> Row:
            baseline = None if base is None else self._course(base, self._plotted.measure, of).now
            return Row(label, colour, self._course(0, self._plotted.measure, of), baseline, own_stage, training)

        mean = row("mean", self._foreground, list(run.languages), None, False)
        whole = [span for span, kept in zip(self.spans[0], mean.course.kept, strict=True) if kept]
        over_all = (part for part in mean.course.curve if any(span.start < part[0].x <= span.end for span in whole))
        return [
            mean._replace(course=mean.course._replace(curve=tuple(over_all))),
            *(
                row(code, self._colours[code], [code], own.get((code,)), code in self.training)
                for code in dict.fromkeys([*order, *run.languages, *self._languages])
            ),
        ]

    def _train_loss(self) -> LegendEntry:
        course = self._course(0, "train_loss", [])
        return LegendEntry("train", "train", "", muted_colour(self._dark), Course(), course)

    def losses(self) -> list[LegendEntry]:
        own = self._smoothed(self._plotted.subjects[0].own_loss(self.spans[0]))
        training = self._train_loss()._replace(colour=series_colour(7, self._dark))
        return [training, LegendEntry("valid", "validation", "", self._foreground, Course(), own)]

    def entries(self) -> list[LegendEntry]:
        by_language, dark = self._options.by_language, self._dark

        def both(subject: int, of: list[str]) -> tuple[Course, Course]:
            return self._course(subject, self._plotted.measure, of), self._course(subject, "val_loss", of)

        entries = [
            LegendEntry(code, code, "", self._colours[code], *both(0, [code]), drawn=by_language)
            for code in self._languages
        ]
        for place, subject in enumerate(self._plotted.subjects):
            label, colour = str(subject.run.id), series_colour(place, dark)
            if subject.is_baseline:
                label, colour = "base", self._foreground
            elif by_language:
                label, colour = label if place else "mean", muted_colour(dark) if place else self._foreground
            key = "mean" if not place else "base" if subject.is_baseline else label
            drawn = bool(place) or not by_language
            name = subject.run.name + f", seed {subject.run.seed}" * (len(subject.seeds) == 1) if drawn else ""
            entries.append(LegendEntry(key, label, name, colour, *both(place, self.on), subject.is_baseline, drawn))
        return [*entries, self._train_loss()]


def _why_empty(plotted: PlottedRuns, has_epochs: bool, has_languages: bool) -> str:
    if not any(stage.step.kind != "untrained" for stage in plotted.own.stages):
        return "This run trains nothing: see its Table."
    if not has_epochs:
        return "No epoch has ended yet."
    if not has_languages:
        return "Every language is off. Space turns one on."
    begun = [stage for stage, epochs in zip(plotted.own.stages, plotted.own.epochs, strict=True) if epochs]
    return "Masked-language-model training has no F1." if begun and begun[-1].step.kind == "mlm" else "Nothing here."
