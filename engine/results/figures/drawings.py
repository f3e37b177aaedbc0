"""Each figure, from the rows of its table. One fills a figure, and returns what the marks mean."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from framing.data.corpus import in_usual_order
from framing.engine.metrics import METRICS, metric_title
from framing.engine.results.figures.marks import (
    Row,
    deviation_note,
    dot_plot,
    heat_map,
    legend,
    number,
    with_deviation,
    with_interval,
)
from framing.engine.results.figures.paper import GREY, INKS, MARKERS, label
from framing.engine.results.table import Table
from framing.engine.store.records import EPOCH_FIELDS

_INTERVALS = "Bars: 95% intervals over seeds and test documents, uncorrected."
_NO_INTERVALS = "Under three seeds there are no intervals."
_MOST_NAMED_ORDERS = 24


class NothingToDraw(Exception):
    pass


def _by(field: str, rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(str(row.get(field, "")), []).append(row)
    if not groups:
        raise NothingToDraw
    return groups


def _languages(table: Table, *others: str) -> dict[str, str]:
    return {column.key: column.title for column in table.columns if column.spread and column.key not in others}


def verdict(figure: Figure, table: Table) -> str:
    setups = _by("setup", (row for row in table.rows if row.get("estimate") is not None))
    series = {
        setup: {str(r["name"]): with_interval(r, "estimate", filled=r["verdict"] in ("better", "worse")) for r in rows}
        for setup, rows in setups.items()
    }
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel(f"Δ test {table.metric} (points)")
    figure.set_figheight(dot_plot(axes, series) + legend(figure, list(series)))
    if all(row.get("low") is None for row in table.rows):
        return _NO_INTERVALS
    return "Bars: intervals over seeds and test documents, corrected as the verdict is. Filled: conclusive."


def position(figure: Figure, table: Table) -> str:
    setups = _by("setup", (row for row in table.rows if row["name"] in ("mean", "adjusted for language")))
    series = {f"{setup} {row['name']}".strip(): row for setup, rows in setups.items() for row in rows}
    keys = [column.key for column in table.columns if column.key.startswith("position_")]
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle="--")
    for place, row in enumerate(series.values()):
        dots, ink = [with_interval(row, key, f"{key}_") for key in keys], INKS[place % len(INKS)]
        xs = [x + 0.3 * ((place + 0.5) / len(series) - 0.5) for x in range(1, len(keys) + 1)]
        axes.vlines(
            xs, [dot.low for dot in dots], [dot.high for dot in dots], ink, linewidth=0.8 if len(xs) < 15 else 0.4
        )
        size = 3.5 if len(xs) < 15 else 2
        axes.plot(xs, [dot.value for dot in dots], marker=MARKERS[place % len(MARKERS)], color=ink, markersize=size)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Position of the language in the order", ylabel=f"Δ test {table.metric}\nfrom shuffled (points)")
    figure.set_figheight(1.9 + legend(figure, list(series)))
    return (
        _INTERVALS
        if any(row.get(f"{key}_low") is not None for row in series.values() for key in keys)
        else _NO_INTERVALS
    )


def forgetting(figure: Figure, table: Table) -> str:
    """Of each setup, the last such row: the mean over its orders, or its one order."""
    setups = _by("setup", (row for row in table.rows if row["name"] == "backward transfer"))
    rows = {setup: own[-1] for setup, own in setups.items()}
    keys = [*_languages(table, "mean"), "mean"]
    series = {
        setup: {key: with_deviation(row, key) for key in keys if row.get(key) is not None}
        for setup, row in rows.items()
    }
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel(f"Backward transfer in test {table.metric} (points)")
    figure.set_figheight(dot_plot(axes, series, order=keys) + legend(figure, list(series)))
    orders = " and ".join(dict.fromkeys(label(row["order"], 30, 1) for row in rows.values()))
    orders = f"The {orders} orders" if orders.startswith("mean of") else f"Order: {orders}"
    meaning = "A language's final score less that just after its own stage: below zero, it was forgotten."
    return f"{meaning} {orders}. {deviation_note(list(rows.values()))}"


def transfer(figure: Figure, table: Table) -> str:
    named = _by("setup", (row for row in table.rows if row["measure"] == "score")).items()
    rows = {f"{setup} {row['order'] or 'none'}".strip(): row for setup, own in named for row in own}
    axes = heat_map(figure, rows, _languages(table, "others"), f"Test {table.metric} (%)")
    axes.set(xlabel="Tested on", ylabel="Trained on")
    return "Each cell is a mean over the seeds, for a model trained on one language."


def ranking(figure: Figure, table: Table) -> str:
    setups, axes = _by("setup", table.rows), figure.subplots()
    title = f"Validation {table.metric} (%)"
    if max(map(len, setups.values())) <= _MOST_NAMED_ORDERS:
        series = {
            setup: {str(row["order"] or "shuffled"): with_interval(row, "validation") for row in rows}
            for setup, rows in setups.items()
        }
        axes.set_xlabel(title)
        figure.set_figheight(dot_plot(axes, series) + legend(figure, list(series)))
    else:
        for place, rows in enumerate(setups.values()):
            dots, ink = [with_interval(row, "validation") for row in rows if row["rank"]], INKS[place % len(INKS)]
            ranks = range(1, len(dots) + 1)
            axes.fill_between(ranks, [d.low for d in dots], [d.high for d in dots], color=ink, alpha=0.25, linewidth=0)
            axes.plot(ranks, [d.value for d in dots], color=ink, marker=MARKERS[place % len(MARKERS)], markevery=0.2)
            for row in (row for row in rows if not row["rank"]):
                axes.axhline(y := number(row, "validation"), color=ink, linestyle="--", linewidth=0.7)
                axes.annotate("shuffled", (1, y), xycoords=("axes fraction", "data"), ha="right", va="bottom")
        axes.set(xlabel="Rank of the order", ylabel=title)
        figure.set_figheight(1.9 + legend(figure, list(setups)))
    if all(row.get("low") is None for row in table.rows):
        return "Intervals need two orders and two seeds."
    return "95% intervals over seeds and documents, for comparing orders. The best of many is partly lucky."


def sweep(figure: Figure, table: Table) -> str:
    keys = [column.key for column in table.columns if column.kind == "text" and column.key == column.title]
    arms = _by("series", ({**row, "series": f"{row['system']} {row['arm']}".strip()} for row in table.rows))
    height = 0.0
    for axes, split in zip(figure.subplots(1, 2, sharey=True), ("validation", "test"), strict=True):
        series = {
            arm: {", ".join(str(r[key]) for key in keys): with_deviation(r, split, bool(r["chosen"])) for r in rows}
            for arm, rows in arms.items()
        }
        height = dot_plot(axes, series, 14)
        axes.locator_params(axis="x", nbins=3)
        axes.set_xlabel(f"{split.capitalize()}\n{table.metric} (%)")
    figure.axes[0].set_ylabel(label(", ".join(keys), 20))
    figure.set_figheight(max(1.5, height + 0.15) + legend(figure, list(arms)))
    return f"Filled: the arm's best by validation. {deviation_note(table.rows)}"


def data(figure: Figure, table: Table) -> str:
    columns = {column.key: column.title for column in table.columns if column.key in table.heat}
    heat_map(figure, {str(row["label"]): row for row in table.rows}, columns, "Share of documents (%)")
    return "Of each language's training documents, the share that carry the label."


def curves(figure: Figure, table: Table) -> str:
    """A panel a language, for the table's last run. Another run gives each its dashed level."""
    *others, rows = _by("run", (row for row in table.rows if row["val_f1"] is not None)).values()
    wanted = next(metric for metric in METRICS if metric_title(metric) == table.metric)
    recorded = all(row[EPOCH_FIELDS[wanted]] is not None for own in (rows, *others) for row in own)
    key = EPOCH_FIELDS[metric := wanted if recorded else "micro_f1"]
    by_language, order = _by("language", rows), str(rows[0]["order"]).split(",")
    languages = [code for code in dict.fromkeys([*order, *in_usual_order(by_language)]) if code in by_language]
    levels = {row["language"]: number(row, key) for own in others[-1:] for row in own if row["best"]}
    stages = [list(own) for _, own in groupby(rows, lambda row: row["stage"])]
    ends = [0, *(int(stage[-1]["examples"] or 0) for stage in stages)]
    columns = 1 if len(languages) <= 3 else 2 if len(languages) <= 12 else 4
    grid = figure.subplots(math.ceil(len(languages) / columns), columns, sharex=True, sharey=True, squeeze=False)
    for axes, language in zip(grid.flat, languages, strict=False):
        for stage, start, end in zip(stages, ends, ends[1:], strict=False):
            own = [row for row in stage if row["language"] == language]
            xs, ys = [int(row["examples"] or 0) for row in own], [number(row, key) for row in own]
            kept = next((place for place, row in enumerate(own) if row["best"]), len(own))
            axes.plot(xs[kept:], ys[kept:], color=GREY, linewidth=0.5)
            axes.plot(xs[: kept + 1], ys[: kept + 1], color=INKS[0], linewidth=0.9)
            axes.plot(xs[kept : kept + 1], ys[kept : kept + 1], "o", color=INKS[0], markersize=3 if columns < 4 else 1)
            if stage[0]["trains_on"] == language:
                axes.axvspan(start, end, color=INKS[1], alpha=0.25, linewidth=0)
        axes.axhline(levels.get(language, math.nan), color="black", linestyle="--", linewidth=0.6)
        axes.text(0.98, 0.04, label(language, 10, 1), transform=axes.transAxes, ha="right", weight="bold")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=3 if columns < 4 else 2)
    for axes in grid.flat[len(languages) :]:
        axes.yaxis.set_visible(False)
    figure.supylabel(f"Validation {metric_title(metric)} (%)")
    for axes in grid[-1]:
        axes.set_xlabel("Examples seen" if columns < 4 else "Examples")
    figure.set_figheight(0.5 + len(grid) * (0.75 if columns == 1 else 0.6 if columns == 2 else 0.42))
    dashed = f" Dashed: {others[-1][0]['arm']}'s kept weights." if others else ""
    subject = f"{label(rows[0]['name'], 40, 1)}, seed {rows[0]['seed']}."
    return f"{subject} Dots: the epochs kept. Grey: rolled back. Shaded: the language's own stage.{dashed}"


DRAWINGS: dict[str, Callable[[Figure, Table], str]] = {
    drawing.__name__: drawing for drawing in (curves, verdict, position, forgetting, transfer, ranking, sweep, data)
}
