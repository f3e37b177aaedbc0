"""Independent ways to get at what the tables say."""

import numpy as np

from framing.engine.services.tables import build_table


def rows(table, **fields):
    return [row for row in table.rows if all(row.get(key) == value for key, value in fields.items())]


def row(table, **fields):
    [found] = rows(table, **fields)
    return found


def says(table, words):
    return any(words in note for note in table.notes)


def marks(listed, field, labels):
    """Rows of the predictions table as an indicator matrix."""
    return np.array([[label in entry[field].split(",") for label in labels] for entry in listed])


def probabilities(listed, labels):
    return np.array([[entry[f"p_{label}"] for label in labels] for entry in listed])


def plain_f1(gold, predicted):
    return 2 * (gold & predicted).sum() / (gold.sum() + predicted.sum())


def best_f1(gold, scores):
    return max(plain_f1(gold, scores >= cut) for cut in np.unique(scores))


def score_of(db, study=None, split="test", metric="micro_f1"):
    """From the scores table, by arm, order, seed and language."""
    listed = rows(build_table(db, "scores", study), split=split)
    return {(r["arm"], r["order"], r["seed"], r["language"]): r[metric] for r in listed}


def any_table(db, name, *study, sides=("arm=ordered", "arm=shuffled"), **options):
    """With sides, where it needs them."""
    return build_table(db, name, *study, **(dict(zip("ab", sides, strict=True)) if name == "versus" else {}) | options)


def fixes(table):
    return [fix for note in table.notes for fix in note.fixes]
