"""Lists every table by name. To add one, write a function of a `Selection`, and give it an entry in `TABLES`."""

from collections.abc import Callable
from typing import NamedTuple

from framing.engine.results.selection import Selection
from framing.engine.results.table import Table
from framing.engine.results.tables.compare import compare
from framing.engine.results.tables.labels import confusion, labels
from framing.engine.results.tables.listings import epochs, predictions, scores
from framing.engine.results.tables.orders import convergence, position, recency
from framing.engine.results.tables.pooled import pooled
from framing.engine.results.tables.power import power
from framing.engine.results.tables.provenance import provenance
from framing.engine.results.tables.ranking import ranking, search
from framing.engine.results.tables.rules import rules
from framing.engine.results.tables.sweep import sweep
from framing.engine.results.tables.transfer import forgetting, transfer
from framing.engine.results.tables.translation import translation
from framing.engine.results.tables.verdict import verdict
from framing.engine.results.tables.versus import versus


class TableSpec(NamedTuple):
    title: str
    summary: str
    build: Callable[[Selection], Table]


TABLES: dict[str, TableSpec] = {
    "compare": TableSpec("Compare", "test scores by run and language, with differences from shuffled", compare),
    "verdict": TableSpec("Verdict", "whether order matters: each contrast with its interval and p", verdict),
    "versus": TableSpec("Versus", "any two sides against each other, in score and backward transfer", versus),
    "power": TableSpec("Power", "the seeds needed to find an effect of a given size", power),
    "recency": TableSpec("Recency", "each language from the orders that end on it", recency),
    "convergence": TableSpec("Convergence", "examples seen, against shuffled-then-target", convergence),
    "position": TableSpec("Position", "the difference from shuffled by position in the order", position),
    "transfer": TableSpec("Transfer", "what training on one language does for the others", transfer),
    "forgetting": TableSpec("Forgetting", "every language after every stage, with transfer", forgetting),
    "ranking": TableSpec("Ranking", "the orders by validation score", ranking),
    "rules": TableSpec("Rules", "which rule explains the differences between the orders", rules),
    "search": TableSpec("Search", "a search's candidates, its rounds and its winner", search),
    "sweep": TableSpec("Sweep", "each arm's best values by validation, then the arms on test", sweep),
    "labels": TableSpec("Labels", "precision, recall and F1 of each label, and its F1 by language", labels),
    "confusion": TableSpec("Confusion", "which labels are taken for which", confusion),
    "translation": TableSpec("Translation", "english-only against translated", translation),
    "pooled": TableSpec("Pooled", "accuracy and macro-F1 with the languages pooled", pooled),
    "scores": TableSpec("Scores", "every run's scores by language and split", scores),
    "epochs": TableSpec("Epochs", "every epoch's losses and validation F1", epochs),
    "predictions": TableSpec("Predictions", "every document's labels and probabilities", predictions),
    "provenance": TableSpec("Provenance", "what is needed to repeat each run", provenance),
}
