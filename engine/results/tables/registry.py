"""Every table by name. A new one is a function of a `Selection` and an entry in TABLES."""

from collections.abc import Callable
from typing import NamedTuple

from framing.engine.results.query import Selection
from framing.engine.results.table import Table
from framing.engine.results.tables import (
    compare,
    confusion,
    labels,
    listings,
    orders,
    pooled,
    power,
    provenance,
    ranking,
    search,
    sweep,
    transfer,
    translation,
    verdict,
    versus,
)


class TableSpec(NamedTuple):
    title: str
    summary: str
    build: Callable[[Selection], Table]


TABLES: dict[str, TableSpec] = {
    "compare": TableSpec("Compare", "test scores by run and language, with differences from shuffled", compare.compare),
    "verdict": TableSpec("Verdict", "whether order matters: each contrast with its interval and p", verdict.verdict),
    "versus": TableSpec("Versus", "any two sides against each other, in score and backward transfer", versus.versus),
    "power": TableSpec("Power", "the seeds needed to find an effect of a given size", power.power),
    "recency": TableSpec("Recency", "each language from the orders that end on it", orders.recency),
    "convergence": TableSpec("Convergence", "examples seen, against shuffled-then-target", orders.convergence),
    "position": TableSpec("Position", "the difference from shuffled by position in the order", orders.position),
    "transfer": TableSpec("Transfer", "what training on one language does for the others", transfer.transfer),
    "forgetting": TableSpec("Forgetting", "every language after every stage, with transfer", transfer.forgetting),
    "ranking": TableSpec("Ranking", "the orders by validation score", ranking.ranking),
    "search": TableSpec("Search", "a search's candidates, its rounds and its winner", search.search),
    "sweep": TableSpec("Sweep", "each arm's best values by validation, then the arms on test", sweep.sweep),
    "labels": TableSpec("Labels", "precision, recall and F1 of each label, and its F1 by language", labels.labels),
    "confusion": TableSpec("Confusion", "which labels are taken for which", confusion.confusion),
    "translation": TableSpec("Translation", "english-only against translated", translation.translation),
    "pooled": TableSpec("Pooled", "accuracy and macro-F1 with the languages pooled", pooled.pooled),
    "scores": TableSpec("Scores", "every run's scores by language and split", listings.scores),
    "epochs": TableSpec("Epochs", "every epoch's losses and validation F1", listings.epochs),
    "predictions": TableSpec("Predictions", "every document's labels and probabilities", listings.predictions),
    "provenance": TableSpec("Provenance", "what is needed to repeat each run", provenance.provenance),
}
