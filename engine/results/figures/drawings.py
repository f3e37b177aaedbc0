"""Draws the figures that show estimates with their intervals.

Each function fills a figure from a table's rows, sets its height, and returns its caption. It refuses a table that
cannot support the figure, and says what study would. `heat_maps.py` and `learning_curves.py` have the other figures.
"""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from framing.data.errors import InputError
from framing.data.notes import UseFlag
from framing.engine.results.figures.marks import (
    Dot,
    check_series,
    dot_of,
    dot_plot,
    grouped,
    half_interval,
    legend,
    number,
    seed_counts,
)
from framing.engine.results.figures.paper import GREY, INKS, MARKERS, is_wide, label
from framing.engine.results.table import Row, Table

_MOST_NAMED_ORDERS = 24
_BALANCED_STUDY = UseFlag("order", "williams", purpose="In a new launch")


def refusal(table: Table, text: str) -> InputError:
    """Say why there is no figure, with the table's own caveats and its advice on what to add."""
    notes = table.notes_of("caveat", "advice")
    notes = [note for note in notes if note.text != table.notice][:4]
    fixes = dict.fromkeys(fix for note in notes for fix in note.fixes)
    return InputError(" ".join(filter(None, [text, *(note.text for note in notes)])), *fixes)


def _name_width(figure: Figure) -> int:
    return 50 if is_wide(figure) else 24


def _bars(rows: list[Row], dots: list[Dot], kind: str = "over seeds and test documents") -> str:
    if all(math.isnan(dot.low) for dot in dots):
        return f"The results are of {seed_counts(rows)}, which is too few for an interval."
    return f"Bars are 95% confidence intervals {kind} ({seed_counts(rows)})."


def _finding_dot(row: Row) -> Dot:
    return dot_of(row, "estimate", filled=row["verdict"] in ("better", "worse"))


def _corrected_bars(rows: list[Row]) -> str:
    if all(row.get("low") is None for row in rows):
        return f"No difference could be tested ({seed_counts(rows)}), so there are no intervals."
    return (
        f"Bars are 95% confidence intervals over seeds and test documents ({seed_counts(rows)}), widened to allow for "
        "multiple comparisons and repeated looks. A filled marker is a conclusive difference."
    )


def _findings(figure: Figure, rows: list[Row], title: str) -> None:
    series = {}
    for setup, own in grouped(rows, "setup").items():
        series[setup] = {str(row["name"]): _finding_dot(row) for row in own}
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel(title)
    figure.set_figheight(dot_plot(axes, series, _name_width(figure)) + legend(figure, list(series)))


def verdict(figure: Figure, table: Table) -> str:
    rows = [row for row in table.rows if row.get("estimate") is not None]
    if not rows:
        raise refusal(table, "The figure verdict needs an order and its shuffled baseline, finished on the same seeds.")
    _findings(figure, rows, f"Δ test {table.metric} (points)")
    return f"The effect of the order of training on test {table.metric}. {_corrected_bars(rows)}"


def rules(figure: Figure, table: Table) -> str:
    rows = [row for row in table.rows if row.get("estimate") is not None]
    if not rows:
        raise refusal(table, "The figure rules needs a study of six orders or more.")
    _findings(figure, rows, f"Δ test {table.metric} (points)")
    return (
        f"Rules that may explain the differences between the orders. Each estimate is the change in mean test "
        f"{table.metric} from the order that follows the rule least to the one that follows it most, by a linear fit. "
        f"{_corrected_bars(rows)}"
    )


def versus(figure: Figure, table: Table) -> str:
    """Draw a panel for the score and one for backward transfer. Forgetting is not tested, and so is not drawn."""
    rows = [row for row in table.rows if row.get("estimate") is not None and row["measure"] != "forgetting"]
    if not rows:
        raise refusal(table, "The figure versus needs two sides that have finished on the same seeds.")
    measures, arms = grouped(rows, "measure"), list(grouped(rows, "arm"))
    names = list(grouped(rows, "language"))
    height = 0.0
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, (measure, own) in zip(panels, measures.items(), strict=True):
        by_arm = grouped(own, "arm")
        series = {arm: {str(row["language"]): _finding_dot(row) for row in by_arm.get(arm, [])} for arm in arms}
        height = dot_plot(axes, series, _name_width(figure) // 2, names)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.locator_params(axis="x", nbins=4 if is_wide(figure) else 3)
        axes.set_title(f"Test {table.metric}" if measure == "score" else measure.capitalize())
        axes.set_xlabel("A − B (points)")
    figure.set_figheight(height + 0.2 + legend(figure, arms))
    sides = " ".join(note.text for note in table.notes_of("finding"))
    return (
        f"The difference between two systems in test {table.metric}, by {table.unit}. {_corrected_bars(rows)} {sides}"
    )


def position(figure: Figure, table: Table) -> str:
    series = _position_series(table)
    keys = [column.key for column in table.columns if column.key.startswith("position_")]
    check_series(len(series))
    axes, all_dots = figure.subplots(), []
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle="--")
    crowded = len(keys) >= 15
    for place, row in enumerate(series.values()):
        dots = [dot_of(row, key, f"{key}_") for key in keys]
        shift = 0.3 * ((place + 0.5) / len(series) - 0.5)
        xs = [x + shift for x in range(1, len(keys) + 1)]
        lows, highs = [dot.low for dot in dots], [dot.high for dot in dots]
        axes.vlines(xs, lows, highs, INKS[place], linewidth=0.4 if crowded else 0.8)
        values = [dot.value for dot in dots]
        axes.plot(xs, values, marker=MARKERS[place], color=INKS[place], markersize=2 if crowded else 3.5)
        all_dots += dots
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(label(f"Position of the {table.unit} in the order", 40))
    axes.set_ylabel(f"Δ test {table.metric}\nfrom shuffled (points)")
    figure.set_figheight(2 + legend(figure, list(series)))
    caption = (
        f"The final model's test {table.metric} on the {table.unit} at each position of the order, less the shuffled "
        f"baseline's on that {table.unit}, as a mean over the orders."
    )
    if any(row["name"] != "mean" for row in series.values()):
        caption += f" The adjusted line is a least-squares fit on position and {table.unit}."
    return f"{caption} {_bars(list(series.values()), all_dots)}"


def _position_series(table: Table) -> dict[str, Row]:
    """Return each setup's mean over its orders, and the adjusted row too where the orders are not balanced."""
    if not table.rows:
        raise refusal(table, "The figure position needs several orders and their shuffled baseline.")
    series = {}
    for setup, rows in grouped(table.rows, "setup").items():
        by_name = {row["name"]: row for row in rows}
        mean, adjusted = by_name.get("mean"), by_name.get(f"adjusted for {table.unit}")
        if mean is None or adjusted is None:
            where = f"In {setup}, the" if setup else "The"
            raise InputError(
                f"{where} orders cannot tell the effect of a position from the difficulty of the {table.unit} that "
                f"stands there. The figure position needs orders that put each {table.unit} in several positions.",
                _BALANCED_STUDY,
            )
        keys = [key for key in mean if key.removeprefix("position_").isdecimal()]
        if all(math.isclose(number(mean, key), number(adjusted, key), abs_tol=1e-6) for key in keys):
            series[setup] = mean
        else:
            series[f"{setup} mean".strip()] = mean
            series[f"{setup} {adjusted['name']}".strip()] = adjusted
    return series


def forgetting(figure: Figure, table: Table) -> str:
    """Draw each language's backward transfer, from the table that `backward_transfer.py` makes."""
    if not table.rows:
        raise refusal(table, "The figure forgetting needs a finished order of two stages or more.")
    series = {}
    for setup, rows in grouped(table.rows, "setup").items():
        series[setup] = {str(row["name"]): dot_of(row, "estimate") for row in rows}
    by_mean_last = sorted(table.rows, key=lambda row: row["language"] is None)
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel("Backward transfer (points)")
    height = dot_plot(axes, series, _name_width(figure), [str(row["name"]) for row in by_mean_last])
    figure.set_figheight(height + legend(figure, list(series)))
    dots = [dot for own in series.values() for dot in own.values()]
    orders = " ".join(note.text for note in table.notes_of("legend"))
    return (
        f"Backward transfer: the final test {table.metric} on each {table.unit}, less that just after its own stage. "
        f"Below zero, it was forgotten. {orders} {_bars(list(table.rows), dots)}"
    )


def ranking(figure: Figure, table: Table) -> str:
    setups = grouped(table.rows, "setup")
    most_orders = max((sum(1 for row in rows if row["rank"]) for rows in setups.values()), default=0)
    if most_orders < 2:
        raise InputError("The figure ranking needs a study with two finished orders or more.", _BALANCED_STUDY)
    axes, title = figure.subplots(), f"Validation {table.metric} (%)"
    caption = f"The orders ranked by validation {table.metric}, as a mean over every trained {table.unit}."
    if most_orders <= _MOST_NAMED_ORDERS:
        series = {}
        for setup, rows in setups.items():
            series[setup] = {str(row["order"] or "shuffled"): dot_of(row, "validation") for row in rows}
        axes.set_xlabel(title)
        figure.set_figheight(dot_plot(axes, series, _name_width(figure)) + legend(figure, list(series)))
        marks = "Bars"
    else:
        check_series(len(setups))
        for place, rows in enumerate(setups.values()):
            dots, ink = [dot_of(row, "validation") for row in rows if row["rank"]], INKS[place]
            ranks = range(1, len(dots) + 1)
            axes.fill_between(ranks, [d.low for d in dots], [d.high for d in dots], color=ink, alpha=0.25, linewidth=0)
            axes.plot(ranks, [dot.value for dot in dots], color=ink, marker=MARKERS[place], markevery=0.2)
            for row in rows:
                if not row["rank"]:
                    axes.axhline(number(row, "validation"), color=ink, linestyle="--", linewidth=0.7)
                    caption += "" if place else " A dashed line is the shuffled baseline."
        axes.set(xlabel="Rank of the order", ylabel=title)
        figure.set_figheight(2 + legend(figure, list(setups)))
        marks = "Bands"
    ranked = [row for row in table.rows if row["rank"]]
    if all(row.get("low") is None for row in ranked):
        return f"{caption} The results are of {seed_counts(ranked)}, which is too few for an interval."
    if len(ranked) < len(table.rows):
        caption += " The shuffled baseline is shown for reference, without an interval."
    return (
        f"{caption} {marks} are 95% confidence intervals over seeds and validation documents ({seed_counts(ranked)}), "
        "for comparing the orders with each other. The best of many orders is partly lucky."
    )


def sweep(figure: Figure, table: Table) -> str:
    if not table.rows:
        fixes = [fix for note in table.notes_of("advice") for fix in note.fixes if isinstance(fix, UseFlag)]
        raise InputError("The figure sweep needs a study that sweeps a setting, with finished runs.", *fixes)
    keys = [column.key for column in table.columns]
    swept = keys[keys.index("arm") + 1 : keys.index("validation")]
    arms: dict[str, list[Row]] = {}
    for row in table.rows:
        arms.setdefault(f"{row['system']} {row['arm']}".strip(), []).append(row)
    height = 0.0
    dots: list[Dot] = []
    for axes, split in zip(figure.subplots(1, 2, sharey=True), ("validation", "test"), strict=True):
        series = {}
        for arm, rows in arms.items():
            series[arm] = {", ".join(str(row[key]) for key in swept): _mean_over_seeds(row, split) for row in rows}
            dots += series[arm].values()
        height = dot_plot(axes, series, _name_width(figure) * 2 // 3)
        axes.locator_params(axis="x", nbins=5 if is_wide(figure) else 3)
        axes.set_title(split.capitalize())
        axes.set_xlabel(f"{table.metric} (%)")
    figure.axes[0].set_ylabel(label(", ".join(swept), 20))
    figure.set_figheight(max(1.6, height + 0.2) + legend(figure, list(arms)))
    return (
        f"The {table.metric} of each arm at each value of {' and '.join(swept)}. A filled marker is the value that "
        f"was chosen for the arm, by its validation score. {_bars(list(table.rows), dots, 'over seeds')}"
    )


def _mean_over_seeds(row: Row, key: str) -> Dot:
    value = number(row, key)
    reach = half_interval(number(row, f"{key}_sd"), int(row["seeds"] or 0))
    return Dot(value, value - reach, value + reach, filled=bool(row["chosen"]))
