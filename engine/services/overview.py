"""A whole study at a glance: how much is done, the orders so far, and a search's rounds."""

from collections import Counter
from typing import NamedTuple

from framing.engine.results.searches import Search, searches_of
from framing.engine.services.history_outline import configurations
from framing.engine.services.history_query import Query
from framing.engine.services.standings import Mean, Standings
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, Status
from framing.engine.study.search import round_sizes


class Contender(NamedTuple):
    name: str
    run: int
    validation: Mean
    difference: Mean | None
    """From shuffled, on the same seeds."""


class Round(NamedTuple):
    title: str
    done: int
    runs: int
    queued: bool = True


class Overview(NamedTuple):
    counts: Counter[Status]
    stages_trained: int
    stages: int
    orders: list[Contender]
    """Best first, by validation."""
    shuffled: Mean | None
    """Of several, the one that varies most between seeds."""
    rounds: list[Round]


def overview(db: Database, study_id: int, known: Standings) -> Overview:
    lines = configurations(db, Query(), [study_id])
    firsts = {run.id: run for run in reads.existing_runs(db, (line.runs[0] for line in lines))}
    lines = [line for line in lines if line.runs[0] in firsts and firsts[line.runs[0]].arm in ("ordered", "shuffled")]
    differing, orders, baselines = known.differing(lines), [], []
    for line, standing in known.of(lines).items():
        run = firsts[line.runs[0]]
        if standing.validation and run.arm == "shuffled":
            baselines.append(standing.validation)
        elif standing.validation:
            name = " ".join([",".join(run.order), *(f"{key}={own.get(line)}" for key, own in differing.items())])
            orders.append(Contender(name, run.id, standing.validation, standing.validation_difference))
    paired = all(order.difference for order in orders)
    orders.sort(key=lambda order: -(order.difference if paired and order.difference else order.validation).value)
    rounds = [one for search in searches_of(db, [study_id]) for one in _rounds(search)]
    shuffled = max(baselines, key=lambda mean: mean.sd or 0, default=None)
    return Overview(reads.status_counts(db, study_id), *history.stage_counts(db, study_id), orders, shuffled, rounds)


def _rounds(search: Search) -> list[Round]:
    def counted(title: str, runs: list[RunRecord], planned: int) -> Round:
        done = sum(run.finished is not None for run in runs)
        return Round(f"{search.system} {title}".strip(), done, len(runs) or planned, bool(runs))

    by_seed = {seed: [run for run in search.candidates if run.seed == seed] for seed in search.selecting}
    sizes = round_sizes(len(by_seed[search.selecting[0]]), len(by_seed))
    rounds = [counted(f"round {n + 1}", runs, sizes[n]) for n, runs in enumerate(by_seed.values())]
    winner = ",".join(search.winner) if search.winner else "the winner"
    return [*rounds, counted(f"confirming {winner}", search.confirming, 2 * len(by_seed))]
