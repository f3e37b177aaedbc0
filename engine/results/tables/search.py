"""A search's candidates, with how far each got."""

from framing.engine.metrics import METRICS
from framing.engine.results.loader import ResultLoader
from framing.engine.results.query import Selection
from framing.engine.results.searches import NO_WINNER, Search
from framing.engine.results.statistics.by_seed import summary
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import SEEDS, Row, assemble, figure_column
from framing.engine.study.search import describe_rounds

_COLUMNS = [
    Column("order", "Order"),
    SEEDS,
    figure_column("validation", "Validation"),
    Column("winner", "Winner", "mark"),
]
_NOTE = (
    "Validation is the mean over the trained languages and the seeds that an order got, so compare orders with equally "
    "many. The test score plays no part. The winner's is partly luck: the table verdict tests it on unused seeds."
)


def search(selection: Selection) -> Table:
    if not selection.searches:
        selection.remark("This study is no search. Launch one with --order search:12 --seeds 5.")
    sections, notes, metrics = [], [], []
    for one in selection.searches:
        with ResultLoader(selection.loader.db, one.candidates) as loader:
            metric = loader.setup(one.candidates[0]).settings.headline
            scores = one.validation(loader, metric)
        rows: list[Row] = [
            {
                "order": ",".join(order),
                "winner": int(order == one.winner),
                "validation": None,
                **summary({seed: {"validation": score} for seed, score in enumerate(own)}),
            }
            for order, own in sorted(scores.items(), key=lambda item: (-len(item[1]), -round(sum(item[1]), 12)))
        ]
        sections.append((one.system or f"study {one.study}", rows))
        notes += [_progress(one), describe_rounds(len(scores), one.selecting)]
        metrics.append(METRICS[metric])
    title = f"The search for an order, by validation {' or '.join(dict.fromkeys(metrics)) or 'score'}"
    return assemble("search", title, _COLUMNS, sections, [*notes, _NOTE])


def _progress(one: Search) -> str:
    if one.tied:
        return NO_WINNER
    if one.winner:
        return f"The winner is {','.join(one.winner)}."
    last = one.last_round
    done = sum(run.finished is not None for run in last)
    place = one.selecting.index(last[0].seed) + 1
    return f"Round {place} of {len(one.selecting)} has finished {done:,} of {len(last):,} runs. The next needs all."
