"""Makes the figure `curves`: the validation score through training, as a mean over seeds with a band.

`curves_table` chooses one configuration of each selected study and lists its points, and `curves` draws them.
`curves.py` does the averaging, as it does for the dashboard.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from framing.data.corpus import in_usual_order
from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand
from framing.data.order_text import values_in
from framing.data.wording import counted
from framing.engine.metrics import Metric, metric_title
from framing.engine.results.figures.curves import Trace, curve, kept_points, read_traces, spans
from framing.engine.results.figures.marks import check_series, grouped, half_interval, legend, number, seed_counts
from framing.engine.results.figures.paper import CHARACTER_INCHES, INKS, LINE_INCHES, MARKERS, is_wide, label, lines_in
from framing.engine.results.queries import baseline_of
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Row, Table
from framing.engine.store.records import EPOCH_FIELDS, RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import assignment_line

_COLUMNS = [
    Column("name", "Series"),
    Column("language", "Language"),
    Column("measure", "Measure"),
    Column("stage", "Stage", "integer"),
    Column("examples", "Examples", "integer"),
    Column("score", "Score", "score"),
    Column("low", "From", "score"),
    Column("high", "to", "score"),
    Column("seeds", "Seeds", "integer"),
]


class _Series(NamedTuple):
    traces: list[Trace]
    """There is one for each seed."""
    baselines: list[Trace]
    """These are the shuffled runs of the same seeds. There are none unless every seed has one."""

    @property
    def run(self) -> RunRecord:
        return self.traces[0].run


def curves_table(selection: Selection, every_run: bool) -> Table:
    """List a row for each epoch and language, and for the baseline's level. `measure` says which a row is.

    With `every_run`, each selected configuration is a series. Otherwise a study's first order stands for it.
    """
    chosen, notes = _choose(selection, every_run)
    check_series(len(chosen))
    series = [_read(selection, runs) for runs in chosen]
    series = [one for one in series if spans(one.traces, "examples")]
    metric = selection.metric
    if not all(_has_recorded(metric, trace) for one in series for trace in (*one.traces, *one.baselines)):
        notes.append(Note("advice", f"These epochs hold no {metric_title(metric)}, so the figure shows micro-F1."))
        metric = "micro_f1"
    rows: list[Row] = []
    for name, one in zip(_names(selection, series), series, strict=True):
        rows += _rows(name, one, EPOCH_FIELDS[metric])
    shown = list(dict.fromkeys(_configuration_name(one.run) for one in series))
    if len(shown) == 1:
        notes.append(Note("legend", f"The runs are those of {shown[0]}."))
    return Table("curves", "Validation score through training", _COLUMNS, rows, notes, metric=metric_title(metric))


def _choose(selection: Selection, every_run: bool) -> tuple[list[list[RunRecord]], list[Note]]:
    """Return the runs of each series, with advice on how to draw an order that is left out."""
    by_cohort = []
    for cohort in selection.cohorts:
        trained = [c for c in cohort.configurations.values() if c.arm not in (FUSION, "untrained")]
        by_cohort.append([list(configuration.runs.values()) for configuration in trained])
    everything = [runs for cohort in by_cohort for runs in cohort]
    if not everything:  # nothing has finished, so draw a run as far as it has got
        return [[run] for run in selection.runs if run.arm != FUSION][:1], []
    if every_run:
        return [runs for runs in everything if runs[0].arm != "shuffled"] or everything, []
    chosen, left_out = [], []
    for study in selection.studies:
        own = [[runs for runs in cohort if any(run.study == study.id for run in runs)] for cohort in by_cohort]
        ordered = [[runs for runs in cohort if runs[0].arm == "ordered"] for cohort in own]
        for candidates in ordered if any(ordered) else own:
            chosen += [runs for runs in candidates[:1] if runs not in chosen]
            left_out += candidates[1:]
    left_out = [runs for runs in left_out if runs not in chosen]
    if not left_out:
        return chosen, []
    flags = tuple(word for run in left_out[0] for word in ("--run", str(run.id)))
    text = f"The figure leaves out {counted(len(left_out), 'other configuration')}, such as {left_out[0][0].name}."
    fix = RunCommand("figure", ("curves", *flags, "-o", "curves.pdf"), purpose="To draw that one")
    return chosen, [Note("advice", text, fix)]


def _read(selection: Selection, runs: list[RunRecord]) -> _Series:
    db = selection.loader.db
    matched = [baseline_of(db, run) for run in runs if run.arm != "shuffled"]
    baselines = [run for run in matched if run and run.finished is not None]
    if len(baselines) < len(runs):
        baselines = []
    traces = [_fine_tuning(trace) for trace in read_traces(db, [*runs, *baselines])]
    return _Series(traces[: len(runs)], traces[len(runs) :])


def _fine_tuning(trace: Trace) -> Trace:
    """Leave out a masked-language-model stage, which has no score."""
    start = 1 if trace.stages and trace.stages[0].step.kind == "mlm" else 0
    return replace(trace, stages=trace.stages[start:], epochs=trace.epochs[start:])


def _has_recorded(metric: Metric, trace: Trace) -> bool:
    if metric not in EPOCH_FIELDS:
        return False
    records = [record for stage in trace.epochs for record in stage if record.val_f1 is not None]
    return all(getattr(record, EPOCH_FIELDS[metric]) is not None for record in records)


def _configuration_name(run: RunRecord) -> str:
    return f"{run.arm} {','.join(run.order)}".strip()


def _names(selection: Selection, series: list[_Series]) -> list[str]:
    """Name each series by what tells it from the others: its study's name, its system, its values or its order."""
    study_names = {study.id: study.name for study in selection.studies}
    described = []
    for run in (one.run for one in series):
        swept = assignment_line(selection.swept(run))
        described.append((study_names[run.study], run.system, swept, _configuration_name(run)))
    differing = [place for place, parts in enumerate(zip(*described, strict=True)) if len(set(parts)) > 1]
    names = [", ".join(parts[place] for place in differing if parts[place]) for parts in described]
    return [
        f"{name} (study {one.run.study})".strip() if names.count(name) > 1 else name
        for name, one in zip(names, series, strict=True)
    ]


def _rows(name: str, series: _Series, field: str) -> list[Row]:
    rows: list[Row] = []
    seeds, stages = len(series.traces), spans(series.traces, "examples")
    first = series.traces[0]
    validated = in_usual_order(first.languages)
    for language in dict.fromkeys(
        [*(value for value in values_in(series.run.order) if value in validated), *validated]
    ):
        shared: Row = {"name": name, "language": language, "seeds": seeds}
        for point in (point for part in curve(series.traces, field, [language], stages) for point in part):
            place = next(place for place, span in enumerate(stages) if point.x <= span.end)
            reach = half_interval(point.spread, seeds)
            row: Row = {"measure": "epoch", "stage": place + 1, "examples": point.x, "score": point.y}
            rows.append(shared | row | {"low": point.y - reach, "high": point.y + reach})
        for place, span in enumerate(stages):
            if len(first.stages) > 1 and language in first.stages[place].step.languages:
                rows.append(shared | {"measure": "own stage", "start": span.start, "examples": span.end})
        if series.baselines:
            levels = kept_points(series.baselines, field, [language], spans(series.baselines, "examples"))
            rows += [shared | {"measure": "baseline", "score": level.y} for level in levels[-1:] if level]
    return rows


def curves(figure: Figure, table: Table) -> str:
    epochs = [row for row in table.rows if row["measure"] == "epoch"]
    if not epochs:
        raise InputError("The figure curves needs a run that trains, and none has finished an epoch yet.")
    names, languages = list(grouped(epochs, "name")), list(grouped(epochs, "language"))
    if is_wide(figure):
        across = len(languages) if len(languages) <= 4 else 3 if len(languages) <= 12 else 6
    else:
        across = 1 if len(languages) <= 3 else 2 if len(languages) <= 12 else 4
    grid = figure.subplots(math.ceil(len(languages) / across), across, sharex=True, sharey=True, squeeze=False)
    inches, by_language = figure.get_figwidth() / across, grouped(table.rows, "language")
    titles = [label(language, int(0.7 * inches / CHARACTER_INCHES), 3) for language in languages]
    for place, axes in enumerate(grid.flat):
        if place >= len(languages):
            axes.set_axis_off()
            continue
        for name, rows in grouped(by_language[languages[place]], "name").items():
            _draw_series(axes, rows, names.index(name), len(names))
        axes.set_title(titles[place], pad=2, weight="bold")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=3 if inches > 1 else 2)
    figure.supylabel(f"Validation {table.metric} (%)")
    for axes in grid.flat[len(languages) - across : len(languages)]:  # these are the lowest panels
        axes.tick_params(labelbottom=True)
        axes.set_xlabel("Examples seen" if inches > 1 else "Examples")
    panel_inches = 1.3 if is_wide(figure) and across < 6 else 0.85 if inches > 1 else 0.6
    panel_inches += LINE_INCHES * (lines_in(titles) - 1)
    figure.set_figheight(max(1.6, 0.45 + len(grid) * panel_inches) + legend(figure, names))
    return _caption(table, epochs, len(names))


def _draw_series(axes: Axes, rows: list[Row], place: int, count: int) -> None:
    """Each stage is a line of its own, since it starts from the kept epoch of the stage before, and not its last."""
    ink, by_measure = INKS[place], grouped(rows, "measure")
    for stage in grouped(by_measure.get("epoch", []), "stage").values():
        xs = [float(row["examples"] or 0) for row in stage]
        lows, highs = [number(row, "low") for row in stage], [number(row, "high") for row in stage]
        axes.fill_between(xs, lows, highs, color=ink, alpha=0.25, linewidth=0)
        scores = [number(row, "score") for row in stage]
        axes.plot(xs, scores, color=ink, linewidth=0.9, marker=MARKERS[place], markersize=2, markevery=[-1])
    for row in by_measure.get("own stage", []):
        start, end = float(row["start"] or 0), float(row["examples"] or 0)
        axes.axvspan(start, end, 0.03 * place, 0.03 * (place + 1), color=ink, linewidth=0)
    for row in by_measure.get("baseline", []):
        axes.axhline(number(row, "score"), color=ink if count > 1 else "black", linestyle="--", linewidth=0.6)


def _caption(table: Table, epochs: list[Row], series: int) -> str:
    measures = {row["measure"] for row in table.rows}
    caption = [f"Validation {table.metric} on each {table.unit} after every epoch of training."]
    caption += [note.text for note in table.notes_of("legend")]
    if any(row["seeds"] != 1 for row in epochs):
        caption.append(
            f"Lines are means over {seed_counts(epochs)}, with each seed's stages stretched to their mean length. "
            "Bands are 95% confidence intervals over seeds."
        )
    else:
        caption.append("Each line is of 1 seed, which is too few for an interval.")
    if "own stage" in measures:
        caption.append(f"A bar on the axis marks the stages that trained on that {table.unit}.")
    if "baseline" in measures:
        whose = "that series's" if series > 1 else "the"
        caption.append(f"A dashed line is the final score of {whose} shuffled baseline.")
    return " ".join(caption)
