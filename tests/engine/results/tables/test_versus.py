import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from framing.data.errors import InputError
from framing.engine.services.tables import build_table
from tests.engine.results.reference import marks, row, rows, says
from tests.support.planted import invented_corpus, make_plan, plant

LANGUAGES = ("en", "fr", "de")


def recomputed(db, corpus, study, order, average, without=None):
    """Test F1 from the exported predictions: a row a seed, and a column a language."""
    listed = rows(build_table(db, "predictions", study), split="test", order=order)
    parts = [[[r for r in listed if (r["seed"], r["language"]) == (s, n)] for n in LANGUAGES] for s in range(5)]
    arrays = [[[marks(part, f, corpus.labels) for f in ("gold", "predicted")] for part in own] for own in parts]

    def scores(kept=slice(None)):
        return np.array(
            [[f1_score(g[kept], p[kept], average=average, zero_division=0) for g, p in own] for own in arrays]
        )

    return scores(), np.array([scores(np.arange(5) != left) for left in range(5)])


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_versus_equals_scikit_learn_on_the_exported_predictions(db, average):
    corpus = invented_corpus(train=7, test=5)
    plant(db, make_plan(corpus, orders=["en,fr,de"], seeds=5, settings={"learning_rate": 1e-6}))
    plant(db, make_plan(corpus, orders=["de,fr,en"], seeds=5))
    (a, a_left), (b, b_left) = (recomputed(db, corpus, *side, average) for side in ((1, "en,fr,de"), (2, "de,fr,en")))
    sides = {"a": "study=1 arm=ordered learning_rate=0.000001", "b": "order=de,fr,en"}
    table = build_table(db, "versus", metric=f"{average}_f1", **sides)
    of_documents = 4 * (a_left - b_left).mean(axis=1).var(axis=0)
    for language, weights in (("all", np.ones(3) / 3), *zip(LANGUAGES, np.eye(3), strict=True)):
        by_seed, documents = (a - b) @ weights, of_documents @ weights**2
        seeds = by_seed.var(ddof=1) / 5
        df = (seeds + documents) ** 2 / (seeds**2 / 4 + documents**2 / 4)
        interval = stats.t.interval(0.95, df, by_seed.mean(), (seeds + documents) ** 0.5)
        found = row(table, measure="score", language=language)
        assert [found[key] for key in ("estimate", "low", "high")] == pytest.approx([by_seed.mean(), *interval])
    assert says(table, "learning_rate 1e-06 against")


def test_forgetting_is_the_best_earlier_score_less_the_final_one(db):
    """Each prefix is also planted as a run of its own, which gives its predictions."""
    corpus = invented_corpus(task="single-label", train=7, test=5)
    paths = ["en", "en,fr", "en,fr,de"], ["fr", "fr,en", "fr,en,de"]
    plant(db, make_plan(corpus, orders=[*paths[0], *paths[1]], arms=["ordered"], seeds=5))
    lost, lost_without = [], []
    for path in paths:
        whole, left = map(np.array, zip(*(recomputed(db, corpus, 1, order, "micro") for order in path), strict=True))
        lost.append(whole[:2].max(axis=0) - whole[2])
        lost_without.append(left[:2].max(axis=0) - left[2])
    table = build_table(db, "versus", a="order=en,fr,de", b="order=fr,en,de")
    found = rows(table, measure="forgetting")
    assert [r["language"] for r in found] == ["all", "en", "fr"]
    en, fr, _ = (lost[0] - lost[1]).mean(axis=0)
    assert [r["estimate"] for r in found] == pytest.approx([(en + fr) / 2, en, fr])
    en, fr, _ = 4 * (lost_without[0] - lost_without[1]).mean(axis=1).var(axis=0)
    assert [r["document_variance"] for r in found] == pytest.approx([(en + fr) / 4, en, fr])


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("study=1", "study=2", "not tested on the same documents"),
        ("study=2", "study=3", "share no finished seed"),
        ("arm=ordered", "arm=ordered", "same runs"),
        ("arm=orderd", "arm=shuffled", "They have: shuffled"),
        ("lerning_rate=1", "arm=shuffled", "Did you mean learning_rate"),
        ("study=x", "arm=shuffled", "needs ids"),
        ("study=9", "arm=shuffled", "no study 9"),
        ("arm=ordered", None, "needs two sides"),
    ],
)
def test_sides_that_cannot_be_compared_are_refused_with_the_reason(db, a, b, message):
    plant(db, make_plan(invented_corpus(test=4)))
    plant(db, make_plan(invented_corpus(test=5)))
    plant(db, make_plan(invented_corpus(test=5), first_seed=1, settings={"replay": 0.1}))
    with pytest.raises(InputError, match=message):
        build_table(db, "versus", a=a, b=b)
