"""Reads a whole study at a glance: how much is done, how its orders score so far, and a search's rounds."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from framing.engine.results.queries import by_configuration, mean, mean_and_sd
from framing.engine.results.run_scores import RunScores
from framing.engine.results.searches import Search, searches_of
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, Status
from framing.engine.study.search import round_sizes


class Contender(NamedTuple):
    """An order, with its mean validation score over the seeds that have finished."""

    name: str
    run: int
    seeds: int
    validation: float
    difference: float | None
    """The mean difference from shuffled, on the seeds that shuffled has finished too."""


class Round(NamedTuple):
    title: str
    done: int
    runs: int
    queued: bool
    """Whether its runs exist yet. If not, `runs` is the number that is planned."""


class Overview(NamedTuple):
    counts: Counter[Status]
    stages_trained: int
    stages: int
    orders: list[Contender]
    """The best comes first."""
    shuffled_sd: float | None
    """The standard deviation of shuffled's validation score over seeds. Of several baselines, it is the largest."""
    rounds: list[Round]
    paired: bool
    """Whether every order has a difference from shuffled, by which they are then ranked."""

    def rank_value(self, order: Contender) -> float:
        return order.difference if self.paired and order.difference is not None else order.validation


class OverviewReader:
    """It remembers the scores of finished runs, so reading a study again is cheap."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._scores = RunScores(db)

    def read(self, study_id: int) -> Overview:
        db = self._db
        runs = [run for run in reads.runs(db, study_id) if run.arm in ("ordered", "shuffled")]
        scores = self._scores.of([run.id for run in runs])
        orders, deviations = [], []
        for seeds in by_configuration(db, [run for run in runs if run.id in scores]):
            own = [scores[run.id] for run in seeds]
            validation = [score.validation for score in own if score.validation is not None]
            gains = [score.validation_gain for score in own if score.validation_gain is not None]
            if validation and seeds[0].arm == "shuffled":
                deviations.append(mean_and_sd(validation)[1] or 0)
            elif validation:
                difference = mean(gains) if gains else None
                orders.append(Contender(seeds[0].name, seeds[0].id, len(validation), mean(validation), difference))

        stages_trained, stages = history.stage_counts(db, study_id)
        overview = Overview(
            counts=reads.status_counts(db, study_id),
            stages_trained=stages_trained,
            stages=stages,
            orders=orders,
            shuffled_sd=max(deviations, default=None),
            rounds=[one for search in searches_of(db, [study_id]) for one in _rounds(search)],
            paired=bool(orders) and all(order.difference is not None for order in orders),
        )
        return overview._replace(orders=sorted(orders, key=overview.rank_value, reverse=True))


def _rounds(search: Search) -> list[Round]:
    def counted(title: str, runs: Sequence[RunRecord], planned: int) -> Round:
        done = sum(run.finished is not None for run in runs)
        return Round(f"{search.system} {title}".strip(), done, len(runs) or planned, queued=bool(runs))

    by_round = [[run for run in search.candidates if run.seed == seed] for seed in search.selecting]
    sizes = round_sizes(len(by_round[0]), len(by_round))
    rounds = [counted(f"round {place + 1}", runs, sizes[place]) for place, runs in enumerate(by_round)]
    winner = ",".join(search.winner) if search.winner else "the winner"
    return [*rounds, counted(f"confirming {winner}", search.confirming, 2 * len(by_round))]
