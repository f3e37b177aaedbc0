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
        found = row(table, measure="score", language=language)
        interval = stats.t.interval(1 - found["level"], df, by_seed.mean(), (seeds + documents) ** 0.5)
        assert [found[key] for key in ("estimate", "low", "high")] == pytest.approx([by_seed.mean(), *interval])
    assert says(table, "learning_rate 1e-06 against")


def test_backward_transfer_is_tested_and_forgetting_only_shown(db):
    """Each prefix is also planted as a run of its own, which gives its predictions."""
    corpus = invented_corpus(task="single-label", train=7, test=5)
    paths = ["en", "en,fr", "en,fr,de"], ["fr", "fr,en", "fr,en,de"]
    plant(db, make_plan(corpus, orders=[*paths[0], *paths[1]], arms=["ordered"], seeds=5))
    lost, changed, changed_without = [], [], []
    for path, own_stages in zip(paths, ([0, 1, 2], [1, 0, 2]), strict=True):
        whole, left = map(np.array, zip(*(recomputed(db, corpus, 1, order, "micro") for order in path), strict=True))
        lost.append(whole[:2].max(axis=0) - whole[2])
        for figures, scores in ((changed, whole), (changed_without, left)):
            figures.append(scores[2] - np.stack([scores[stage][..., n] for n, stage in enumerate(own_stages)], axis=-1))
    table = build_table(db, "versus", a="order=en,fr,de", b="order=fr,en,de")
    assert {r["verdict"] for r in rows(table, measure="forgetting")} == {"no verdict"}
    for measure, (ours, theirs) in (("forgetting", lost), ("backward transfer", changed)):
        found = rows(table, measure=measure)
        assert [r["language"] for r in found] == ["all", "en", "fr"]
        en, fr, _ = (ours - theirs).mean(axis=0)
        assert [r["estimate"] for r in found] == pytest.approx([(en + fr) / 2, en, fr])
    en, fr, _ = 4 * (changed_without[0] - changed_without[1]).mean(axis=1).var(axis=0)
    assert [r["document_variance"] for r in found] == pytest.approx([(en + fr) / 4, en, fr])


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("study=1", "study=2", "not tested on the same documents"),
        ("study=2", "study=3", "share no finished seed"),
        ("arm=ordered", "arm=ordered", "same runs"),
        ("arm=orderd", "arm=shuffled", "They have: 'shuffled'"),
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


@pytest.mark.parametrize(
    ("second", "arms"),
    [
        ({"orders": ["de,fr,en"]}, ["ordered"]),
        ({"settings": {"replay": 0.2}}, ["ordered"]),
        ({"settings": {"patience": 1}, "arms": "single,shuffled,ordered"}, ["ordered", "shuffled"]),
    ],
)
def test_two_studies_are_compared_arm_with_arm_without_a_shared_baseline(second, arms, db):
    plant(db, make_plan(invented_corpus(), seeds=5))
    plant(db, make_plan(invented_corpus(), seeds=5, **second))
    found = rows(build_table(db, "versus", a="study=1", b="study=2"), measure="score", language="all")
    assert [entry["arm"] for entry in found] == arms
    for entry in found:
        alone = build_table(db, "versus", a=f"study=1 arm={entry['arm']}", b=f"study=2 arm={entry['arm']}").rows[0]
        assert [entry[key] for key in ("estimate", "p")] == pytest.approx([alone[key] for key in ("estimate", "p")])


def test_a_run_that_is_on_both_sides_is_left_out_of_the_side_that_has_others(db):
    plant(db, make_plan(invented_corpus(), seeds=3, orders=["en,fr,de", "de,fr,en"]))
    for loose, exact in (
        (("study=1", "arm=shuffled"), ("arm=ordered", "arm=shuffled")),
        (("order=en,fr,de", "arm=ordered"), ("order=en,fr,de", "order=de,fr,en")),
    ):
        assert (
            build_table(db, "versus", a=loose[0], b=loose[1]).rows
            == build_table(db, "versus", a=exact[0], b=exact[1]).rows
        )
