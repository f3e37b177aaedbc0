"""The tables that rank orders by their validation score: `ranking` and `search`. Test labels never choose an order."""

from framing.data.notes import Note, UseFlag
from framing.data.wording import points
from framing.engine.metrics import metric_title
from framing.engine.results.loader import ResultLoader
from framing.engine.results.queries import Cohort, Configuration, Grid, Own, mean, means_of
from framing.engine.results.searches import NO_WINNER, Search
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.between_orders import OrderScores, Spread, spread
from framing.engine.results.statistics.collapses import has_collapsed
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.findings import look_level
from framing.engine.results.tables.layout import (
    NAME,
    SEEDS,
    assemble,
    finished_orders,
    identity,
    legend,
    mean_column,
    ordered_cohorts,
    search_note,
    summary,
)
from framing.engine.study.arms import BY_ORDER
from framing.engine.study.partition import Role
from framing.engine.study.search import describe_rounds

MOST_ORDERS = 12
"""A table that has a row for each order lists them all up to this number."""
VALIDATION = Own("validation")
_AT_EACH_END = 5
_TO_SEARCH = "To select an order and confirm it in a new launch"
_PREFIXES: dict[Role, str] = {"validation": "", "test": "test_"}
"""The splits that an order has a mean for, with the prefix of the fields that hold its interval."""
_INTERVAL_NOTE = legend(
    "An interval is the validation score's, for comparing orders with each other: it covers the noise of seeds and "
    "documents, less what they do to all orders alike."
)


def ranked(selection: Selection, cohort: Cohort, arm: str = "ordered") -> tuple[list[Configuration], list[int]]:
    """Return the arm's orders with the best first, and the seeds on which they were compared."""
    orders, seeds = finished_orders(selection, cohort, arm)
    scores = {order: mean(means_of(order, selection.metric, "validation", seeds).values()) for order in orders}
    return sorted(orders, key=lambda order: -scores[order]), seeds


def readable(selection: Selection, cohort: Cohort) -> list[Configuration]:
    """Return the cohort's configurations. Of very many orders, only the ends of the ranking and a winner are kept."""
    arms = [arm for arm in BY_ORDER if len(cohort.of_arm(arm)) > MOST_ORDERS]
    if not arms:
        return list(cohort.configurations.values())
    shown, _ = ranked(selection, cohort, arms[0])
    winners = {search.winner for search in selection.searches}
    middle = slice(_AT_EACH_END, -_AT_EACH_END)
    shown[middle] = [order for order in shown[middle] if order.order in winners]
    selection.remark(
        "legend",
        f"Of {len(cohort.of_arm(arms[0])):,} orders, only the top {_AT_EACH_END} and the bottom {_AT_EACH_END} by "
        "validation score are shown, best first.",
        selection.other_table("ranking", "To list them all"),
    )
    kept = [cohort.find(arm, order.order) for arm in arms for order in shown]
    return [c for c in cohort.configurations.values() if c.arm not in arms] + [c for c in kept if c]


def both_scores(selection: Selection, configuration: Configuration, seeds: list[int]) -> Grid:
    """Return its mean over the trained languages on the validation and on the test split."""
    grid: Grid = {seed: {} for seed in seeds if seed in configuration.outcomes}
    for role in _PREFIXES:
        for seed, score in means_of(configuration, selection.metric, role, seeds).items():
            grid[seed][Own(role)] = score
    return grid


def ranking(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections, findings = [], []
    for cohort in cohorts:
        orders, seeds = ranked(selection, cohort)
        rows = [_ranking_row(selection, order, seeds, rank) for rank, order in enumerate(orders, 1)]
        if len(orders) > 1 and len(seeds) > 1:
            sentence = _add_intervals(selection, rows, orders, seeds)
            opening = f"In {cohort.name}, the" if len(cohorts) > 1 else "The"
            findings.append(Note("finding", f"{opening} {sentence}"))
        sections.append((cohort.name, rows))
        if cohort.baseline:
            sections.append((cohort.name, [_ranking_row(selection, cohort.baseline, seeds, None)]))

    columns = [Column("rank", "Rank", "integer"), NAME, mean_column("validation", "Validation")]
    notes = [
        *findings,
        legend(
            f"Orders are ranked by their mean validation score over the trained {selection.units}. The test score "
            "plays no part. The best of many orders is partly lucky, so its validation score flatters it."
        ),
    ]
    if findings:
        columns += [Column("low", "95% from", "score"), Column("high", "to", "score")]
        notes.append(_INTERVAL_NOTE)
    else:
        notes.append(Note("advice", "With two orders and two seeds or more, this table gives intervals."))
    if selection.searches:
        notes.append(search_note(selection))
    else:
        differ = selection.other_table("verdict", "To test whether the orders differ at all")
        notes.append(Note("advice", "A ranking is no test.", differ, UseFlag("order", "search", purpose=_TO_SEARCH)))
    notes += selection.apart_notes(cohorts)
    columns += [mean_column("test", "Test"), SEEDS]
    return assemble("ranking", f"Orders by validation {selection.metric_title}", columns, sections, notes)


def _ranking_row(selection: Selection, configuration: Configuration, seeds: list[int], rank: int | None) -> Row:
    return {"rank": rank, **identity(configuration), **summary(both_scores(selection, configuration, seeds))}


def _add_intervals(selection: Selection, rows: list[Row], orders: list[Configuration], seeds: list[int]) -> str:
    """Add each order's intervals to its row, and return what the spread between the orders means, in words."""
    collapsed = any(has_collapsed(order, seed) for order in orders for seed in seeds)
    # A collapse spreads the scores whatever the order, so no level is low enough to call that spread real.
    level = 0.0 if collapsed else look_level(selection, [(orders, seeds)])
    sentence = ""
    for role, prefix in _PREFIXES.items():
        if not all(role in row for row in rows):
            continue
        scores = OrderScores.of(orders, seeds, selection.metric, role)
        centres, found = scores.by_seed.mean(axis=0), spread(scores, level)
        for row, centre in zip(rows, centres.tolist(), strict=True):
            row[f"{prefix}low"], row[f"{prefix}high"] = centre - found.reach, centre + found.reach
            row[f"{prefix}observed_sd"], row[f"{prefix}real_sd"] = found.observed_sd, found.real_sd
            row[f"{prefix}luck"] = found.luck
        if role == "validation":
            sentence = _spread_in_words(found, float(centres.max() - centres.mean()), collapsed)
    return sentence


def _spread_in_words(found: Spread, lead: float, collapsed: bool) -> str:
    if found.real_sd:
        meaning = f"of which {points(found.real_sd, 2)} is real, and the rest is noise"
    elif collapsed:
        meaning = "which collapsed runs and the noise of seeds and documents could explain"
    else:
        meaning = "which the noise of seeds and documents could explain"
    return (
        f"orders' validation scores spread by {points(found.observed_sd, 2)} points (sd), {meaning}. The best leads "
        f"their mean by {points(lead, 2)}; by luck alone it would seem to gain {points(found.luck, 2)}."
    )


def search(selection: Selection) -> Table:
    if not selection.searches:
        has_twelve_orders = any(len(run.languages) > 3 for run in selection.runs)
        suggested = "search:12" if has_twelve_orders else "search"
        selection.remark("advice", "This study is not a search.", UseFlag("order", suggested, purpose=_TO_SEARCH))
    sections, notes, metrics = [], [], []
    for one in selection.searches:
        with ResultLoader(selection.loader.db, one.candidates) as loader:
            metric = loader.setup(one.candidates[0]).settings.headline
            scores = one.validation(loader, metric)
        rows: list[Row] = []
        # Orders that got more seeds have survived more rounds, and come first.
        for order, own in sorted(scores.items(), key=lambda item: (-len(item[1]), -round(sum(item[1]), 12))):
            row: Row = {"order": ",".join(order), "winner": int(order == one.winner), "validation": None}
            rows.append(row | summary({seed: {VALIDATION: score} for seed, score in enumerate(own)}))
        sections.append((one.system or selection.study_name(one.study), rows))
        notes += [_progress(one), legend(describe_rounds(len(scores), one.selecting))]
        metrics.append(metric_title(metric))
    notes.append(
        legend(
            f"Validation is the mean over the trained {selection.units} and the seeds that an order got, so only "
            "orders with equally many can be compared. The test score plays no part. The winner is partly lucky.",
            selection.other_table("verdict", "To test the winner on unused seeds"),
        )
    )
    columns = [Column("order", "Order"), SEEDS, mean_column("validation", "Validation")]
    title = f"The search for an order, by validation {' or '.join(dict.fromkeys(metrics)) or 'score'}"
    return assemble("search", title, [*columns, Column("winner", "Winner", "mark")], sections, notes)


def _progress(one: Search) -> Note:
    if one.tied:
        return Note("finding", NO_WINNER)
    if one.winner:
        return Note("finding", f"The winner is {','.join(one.winner)}.")
    last = one.last_round
    done = sum(run.finished is not None for run in last)
    place = one.selecting.index(last[0].seed) + 1
    text = (
        f"Round {place} of {len(one.selecting)} has finished {done:,} of {len(last):,} runs. The next needs them all."
    )
    return Note("finding", text)
