"""Makes the figure `curves`: the validation score through training, as a mean over seeds with a band.

`curves_table` chooses one configuration of each selected study and lists its points, and `curves` draws them.
`curves.py` does the averaging, as it does for the dashboard.

The figure has a panel for each language. A *series* is one configuration with all its seeds, and has one colour in
every panel. The table has three kinds of row, which the field `measure` tells apart:

- "epoch" is a point of a series's line, with the ends of its 95% interval in `low` and `high`.
- "own stage" is a stage that trained on the panel's language. It is drawn as a bar from `start` to `examples`.
- "baseline" is the final score of the series's shuffled runs. It is drawn as a dashed line.
"""

import math
from dataclasses import replace
from itertools import chain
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
_STAGE_BAR_HEIGHT = 0.03
"""The bar that marks a language's own stage takes this share of its panel's height."""


class _Series(NamedTuple):
    """Holds what one configuration recorded while training, and what its shuffled baseline did."""

    traces: list[Trace]
    """Each trace holds the epochs of one seed's run."""
    baselines: list[Trace]
    """These are the shuffled runs of the same seeds. There are none unless every seed has one."""

    @property
    def run(self) -> RunRecord:
        """Return the first seed's run, which stands for the configuration."""
        return self.traces[0].run


def curves_table(selection: Selection, every_run: bool) -> Table:
    """Return the table that `curves` draws.

    With `every_run`, each selected configuration is a series. Otherwise a study's first order stands for it.
    """
    chosen, notes = _choose(selection, every_run)
    check_series(len(chosen))
    series = [_read(selection, runs) for runs in chosen]
    series = [one for one in series if spans(one.traces, "examples")]  # Drop any that has not finished an epoch.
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
    if any(selection.loader.corpus(run).task == "multi-label" for run in selection.runs):
        notes.append(Note("legend", "The decision threshold is tuned on validation data after each epoch."))
    return Table("curves", "Validation score through training", _COLUMNS, rows, notes, metric=metric_title(metric))


def _choose(selection: Selection, every_run: bool) -> tuple[list[list[RunRecord]], list[Note]]:
    """Return the runs of each series, with advice on how to draw an order that is left out."""
    # A cohort holds configurations that may be compared. Below, each configuration is the list of its seeds' runs.
    by_cohort = []
    for cohort in selection.cohorts:
        trained = [c for c in cohort.configurations.values() if c.arm not in (FUSION, "untrained")]
        by_cohort.append([list(configuration.runs.values()) for configuration in trained])
    everything = [runs for cohort in by_cohort for runs in cohort]
    if not everything:  # Nothing has finished, so draw one run as far as it has got.
        return [[run] for run in selection.runs if run.arm != FUSION][:1], []
    if every_run:
        return [runs for runs in everything if runs[0].arm != "shuffled"] or everything, []
    chosen, left_out = [], []
    for study in selection.studies:
        for candidates in _candidates_by_cohort(by_cohort, study.id):
            chosen += [runs for runs in candidates[:1] if runs not in chosen]
            left_out += candidates[1:]
    left_out = [runs for runs in left_out if runs not in chosen]
    if not left_out:
        return chosen, []
    flags = tuple(word for run in left_out[0] for word in ("--run", str(run.id)))
    text = f"The figure leaves out {counted(len(left_out), 'other configuration')}, such as {left_out[0][0].name}."
    fix = RunCommand("figure", ("curves", *flags, "-o", "curves.pdf"), purpose="To draw that one")
    return chosen, [Note("advice", text, fix)]


def _candidates_by_cohort(by_cohort: list[list[list[RunRecord]]], study_id: int) -> list[list[list[RunRecord]]]:
    """Keep the study's ordered configurations in each cohort. If it has none anywhere, keep those of its other arms."""
    of_study = [[runs for runs in cohort if any(run.study == study_id for run in runs)] for cohort in by_cohort]
    ordered = [[runs for runs in cohort if runs[0].arm == "ordered"] for cohort in of_study]
    return ordered if any(ordered) else of_study


def _read(selection: Selection, runs: list[RunRecord]) -> _Series:
    """Read the epochs of one configuration's runs, and those of their shuffled baselines."""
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
    """Return whether every epoch that has a validation score has this metric too."""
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
    distinct_names = []
    for name, one in zip(names, series, strict=True):
        is_ambiguous = names.count(name) > 1
        distinct_names.append(f"{name} (study {one.run.study})".strip() if is_ambiguous else name)
    return distinct_names


def _rows(name: str, series: _Series, field: str) -> list[Row]:
    """Return one series's rows of all three kinds. `field` names the field of `EpochRecord` that holds the score."""
    rows: list[Row] = []
    seeds, stages = len(series.traces), spans(series.traces, "examples")
    first = series.traces[0]
    validated = in_usual_order(first.languages)
    in_training_order = [language for language in values_in(series.run.order) if language in validated]
    for language in dict.fromkeys([*in_training_order, *validated]):
        shared: Row = {"name": name, "language": language, "seeds": seeds}
        for point in chain.from_iterable(curve(series.traces, field, [language], stages)):
            place = next(place for place, span in enumerate(stages) if point.x <= span.end)
            margin = half_interval(point.spread, seeds)
            row: Row = {"measure": "epoch", "stage": place + 1, "examples": point.x, "score": point.y}
            rows.append(shared | row | {"low": point.y - margin, "high": point.y + margin})
        for place, span in enumerate(stages):
            if len(first.stages) > 1 and language in first.stages[place].step.languages:
                rows.append(shared | {"measure": "own stage", "start": span.start, "examples": span.end})
        if series.baselines:
            after_each_stage = kept_points(series.baselines, field, [language], spans(series.baselines, "examples"))
            final = after_each_stage[-1] if after_each_stage else None
            if final is not None:
                rows.append(shared | {"measure": "baseline", "score": final.y})
    return rows


def curves(figure: Figure, table: Table) -> str:
    """Draw the rows of `curves_table` in a panel for each language, set the height, and return the caption."""
    epochs = [row for row in table.rows if row["measure"] == "epoch"]
    if not epochs:
        raise InputError("The figure curves needs a run that trains, and none has finished an epoch yet.")
    names, languages = list(grouped(epochs, "name")), list(grouped(epochs, "language"))
    across = _panels_across(figure, len(languages))
    grid = figure.subplots(math.ceil(len(languages) / across), across, sharex=True, sharey=True, squeeze=False)
    panel_width = figure.get_figwidth() / across  # All lengths are in inches.
    by_language = grouped(table.rows, "language")
    titles = [label(language, width=int(0.7 * panel_width / CHARACTER_INCHES), lines=3) for language in languages]
    for place, axes in enumerate(grid.flat):
        if place >= len(languages):
            axes.set_axis_off()
            continue
        for name, rows in grouped(by_language[languages[place]], "name").items():
            _draw_series(axes, rows, names.index(name), len(names))
        axes.set_title(titles[place], pad=2, weight="bold")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=3 if panel_width > 1 else 2)
    figure.supylabel(f"Validation {table.metric} (%)")
    for axes in grid.flat[len(languages) - across : len(languages)]:  # Take the lowest panel of each column.
        axes.tick_params(labelbottom=True)
        axes.set_xlabel("Examples seen" if panel_width > 1 else "Examples")
    panel_height = _panel_height(figure, across, panel_width) + LINE_INCHES * (lines_in(titles) - 1)
    legend_height = legend(figure, names)
    figure.set_figheight(max(1.6, 0.45 + len(grid) * panel_height) + legend_height)
    return _caption(table, epochs, len(names))


def _panels_across(figure: Figure, panels: int) -> int:
    """Return how many panels stand side by side."""
    if is_wide(figure):
        if panels <= 4:
            return panels
        return 3 if panels <= 12 else 6
    if panels <= 3:
        return 1
    return 2 if panels <= 12 else 4


def _panel_height(figure: Figure, across: int, panel_width: float) -> float:
    """Return the height in inches of a panel whose title takes one line."""
    if is_wide(figure) and across < 6:
        return 1.3
    return 0.85 if panel_width > 1 else 0.6


def _draw_series(axes: Axes, rows: list[Row], place: int, series_count: int) -> None:
    """Draw one series in one language's panel. Its `place` among the series decides its colour and marker.

    Each stage gets a separate line. A stage starts from the weights that the stage before it kept, which need not be
    those of its last epoch, so a line that joined the two would mislead.
    """
    ink, by_measure = INKS[place], grouped(rows, "measure")
    for stage in grouped(by_measure.get("epoch", []), "stage").values():
        xs = [float(row["examples"] or 0) for row in stage]
        lows, highs = [number(row, "low") for row in stage], [number(row, "high") for row in stage]
        axes.fill_between(xs, lows, highs, color=ink, alpha=0.25, linewidth=0)
        scores = [number(row, "score") for row in stage]
        axes.plot(xs, scores, color=ink, linewidth=0.9, marker=MARKERS[place], markersize=2, markevery=[-1])
    for row in by_measure.get("own stage", []):
        start, end = float(row["start"] or 0), float(row["examples"] or 0)
        axes.axvspan(start, end, _STAGE_BAR_HEIGHT * place, _STAGE_BAR_HEIGHT * (place + 1), color=ink, linewidth=0)
    for row in by_measure.get("baseline", []):
        axes.axhline(number(row, "score"), color=ink if series_count > 1 else "black", linestyle="--", linewidth=0.6)


def _caption(table: Table, epochs: list[Row], series_count: int) -> str:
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
        whose = "that series's" if series_count > 1 else "the"
        caption.append(f"A dashed line is the final score of {whose} shuffled baseline.")
    return " ".join(caption)
