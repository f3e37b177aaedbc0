"""How the curves are looked at, and the lines that this gives."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from textual.theme import Theme

from framing.data.corpus import in_usual_order
from framing.engine.results.figures.curves import Axis, Curve, Measure, Span
from framing.engine.services.live import PlottedRuns, Subject
from framing.tui.colours import language_colour, muted_colour, series_colour
from framing.tui.widgets import curve_shapes
from framing.tui.widgets.chart import Chart, Line, StageMark, with_room

AXES: dict[Axis, str] = {"examples": "examples seen", "epoch": "epochs", "seconds": "seconds"}
SMOOTHINGS = (0.0, 0.5, 0.8, 0.95)
_CLOSEST_ZOOM = 256


@dataclass(frozen=True)
class PlotOptions:
    axis: Axis = "examples"
    smoothing: float = 0.0
    log: bool = False
    by_language: bool = True
    """Else the first run too is one line: its mean over the languages that are on."""
    hidden: frozenset[str] = frozenset()
    top: str = ""
    """The line that is drawn over the others."""
    window: tuple[float, float] | None = None

    def zoomed(self, factor: float, centre: float | None, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        centre = (start + stop) / 2 if centre is None else centre
        return self._framed(centre, max((stop - start) / factor, end / _CLOSEST_ZOOM), end)

    def panned(self, share: float, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        return self._framed((start + stop) / 2 + share * (stop - start), stop - start, end)

    def _framed(self, centre: float, width: float, end: float) -> "PlotOptions":
        start = max(0.0, min(centre - width / 2, end - width))
        return replace(self, window=(start, start + width) if width < end * 0.999 else None)


class LegendEntry(NamedTuple):
    """A row of the legend."""

    key: str
    label: str
    name: str
    colour: str
    f1: Curve
    loss: Curve
    dotted: bool = False
    drawn: bool = True


class Picture(NamedTuple):
    entries: list[LegendEntry]
    spans: list[Span]
    end: float
    f1: Chart
    loss: Chart


def picture(plotted: PlottedRuns, options: PlotOptions, theme: Theme) -> Picture:
    first = plotted.subjects[0]
    languages = in_usual_order(language for subject in plotted.subjects for language in subject.seeds[0].languages)
    on = [language for language in languages if language not in options.hidden]
    foreground = theme.foreground or muted_colour(theme.dark)

    def line(subject: Subject, measure: Measure, of: list[str]) -> Curve:
        raw = subject.curve(measure, of, options.axis)
        return tuple(curve_shapes.smoothed(points, options.smoothing) for points in raw) if options.smoothing else raw

    def both(subject: Subject, of: list[str]) -> tuple[Curve, Curve]:
        return line(subject, "val_f1", of), line(subject, "val_loss", of)

    entries = [
        LegendEntry(code, code, "", language_colour(code, theme.dark), *both(first, [code]), drawn=options.by_language)
        for code in languages
    ]
    for place, subject in enumerate(plotted.subjects):
        label, colour = str(subject.run.id), series_colour(place, theme.dark)
        if subject.is_baseline:
            label, colour = "base", foreground
        elif options.by_language:
            label, colour = label if place else "mean", muted_colour(theme.dark) if place else foreground
        key = "mean" if not place else "base" if subject.is_baseline else label
        drawn = bool(place) or not options.by_language
        name = subject.run.name + f", seed {subject.run.seed}" * (len(subject.seeds) == 1)
        entries.append(
            LegendEntry(key, label, name if drawn else "", colour, *both(subject, on), subject.is_baseline, drawn)
        )
    entries.append(LegendEntry("train", "train", "", muted_colour(theme.dark), (), line(first, "train_loss", [])))

    all_spans = [subject.spans(options.axis) for subject in plotted.subjects]
    growing = [subject.run.status == "running" for subject in plotted.subjects]
    ends = [(spans[-1].end, grows) for spans, grows in zip(all_spans, growing, strict=True) if spans and spans[-1].end]
    end = max((with_room(0, last, steps=4)[1] if grows else last for last, grows in ends), default=1.0)
    stages = tuple(
        StageMark(
            span.start, span.label, language_colour(span.label, theme.dark) if span.label in languages else foreground
        )
        for span in all_spans[0]
    )
    diverged = tuple(span.end for spans in all_spans for span in spans if span.diverged)
    drawn_entries = [entry for entry in entries if entry.drawn and entry.key not in options.hidden]
    drawn_entries.sort(key=lambda entry: entry.key == options.top)
    empty = _why_empty(plotted, bool(all_spans[0]), bool(on))
    shown, whole_x = options.window or (0.0, end), options.axis != "seconds"
    base = Chart((), shown, stages, diverged, whole_x=whole_x, growing=any(growing), empty=empty)
    f1 = tuple(Line(entry.label, entry.colour, entry.f1, entry.dotted) for entry in drawn_entries if entry.f1)
    loss = tuple(Line(entry.label, entry.colour, entry.loss, entry.dotted) for entry in drawn_entries)
    return Picture(
        entries, all_spans[0], end, replace(base, lines=f1, y_factor=100), replace(base, lines=loss, log=options.log)
    )


def _why_empty(plotted: PlottedRuns, has_epochs: bool, has_languages: bool) -> str:
    if not any(stage.step.kind != "untrained" for stage in plotted.own.stages):
        return "This run trains nothing: see its Table."
    if not has_epochs:
        return "No epoch has ended yet."
    if not has_languages:
        return "Every language is off. Space turns one on."
    begun = [stage for stage, epochs in zip(plotted.own.stages, plotted.own.epochs, strict=True) if epochs]
    return "Masked-language-model training has no F1." if begun and begun[-1].step.kind == "mlm" else "Nothing here."
