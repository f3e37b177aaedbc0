import re
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdict_simulation as simulation
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.statistics.significance import FIRST_LOOK, LATER_LOOK, Finding, corrected
from framing.engine.services.tables import build_table
from tests.engine.results.reference import marks, plain_f1, row, rows, says
from tests.support.parallel import parallel_rows, source_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant
from tests.support.tiny import write_rows

LANGUAGES = ("en", "fr", "de")
ORDERS = ["en,fr,de", "fr,de,en", "de,en,fr", "en,de,fr"]
ARMS = ["shuffled", "ordered", "shuffled-then-target", "shuffled-shards"]
SCORERS = {
    "micro_f1": plain_f1,
    "mcc": lambda gold, predicted: np.corrcoef(gold.ravel(), predicted.ravel())[0, 1],
    "accuracy": lambda gold, predicted: (gold == predicted).all(axis=1).mean(),
    "macro_f1": lambda gold, predicted: np.mean(
        2 * (gold & predicted).sum(axis=0) / np.maximum(gold.sum(axis=0) + predicted.sum(axis=0), 1)
    ),
}


def contrasts_by_hand(score):
    """For one seed, from its scores by arm, order and language."""
    cells = list(product(ORDERS, LANGUAGES))
    gains = [score["ordered", order, language] - score["shuffled", "", language] for order, language in cells]
    last = {name: np.mean([score["ordered", o, name] for o in ORDERS if o.endswith(name)]) for name in LANGUAGES}
    design = [[*np.eye(3)[o.split(",").index(name)], name == "fr", name == "de"] for o, name in cells]
    position = np.linalg.lstsq(np.array(design, dtype=float), gains)[0]
    return [
        np.mean(gains),
        np.mean([last[name] - score["shuffled", "", name] for name in LANGUAGES]),
        np.mean([last[name] - score["shuffled-then-target", name, name] for name in LANGUAGES]),
        np.mean([score["ordered", o, name] - score["shuffled-shards", o, name] for o, name in cells]),
        position[0] - position[1],
        position[2] - position[1],
    ]


def grouped(corpus, grouping):
    """The corpus, and the languages that are sampled together."""
    groups = {
        "none": lambda d: None,
        "parallel": lambda d: d.id,
        "pairs, across en and fr": lambda d: None if d.language == "de" else f"pair {int(d.id[-1]) // 2}",
    }
    documents = tuple(d._replace(group=groups[grouping](d)) if d.split == "test" else d for d in corpus.documents)
    strata = {"none": [["en"], ["fr"], ["de"]], "parallel": [LANGUAGES]}.get(grouping, [["en", "fr"], ["de"]])
    return replace(corpus, documents=documents), strata


@pytest.mark.parametrize(
    ("grouping", "metric", "seeds"),
    [
        ("none", "micro_f1", 5),
        ("parallel", "macro_f1", 3),
        ("pairs, across en and fr", "accuracy", 5),
        ("parallel", "mcc", 3),
    ],
)
def test_the_verdict_is_the_procedure_done_by_hand(db, grouping, metric, seeds):
    corpus, strata = grouped(invented_corpus(train=7, test=6), grouping)
    plant(db, make_plan(corpus, arms=ARMS, orders=ORDERS, seeds=seeds))
    unit = {(d.language, d.id): d.group or f"{d.language} {d.id}" for d in corpus.documents if d.split == "test"}
    parts = {}
    for entry in rows(build_table(db, "predictions"), split="test"):
        parts.setdefault((entry["seed"], entry["arm"], entry["order"], entry["language"]), []).append(entry)
    arrays = {
        key: (
            np.array([unit[key[3], r["id"]] for r in part]),
            *(marks(part, f, corpus.labels) for f in ("gold", "predicted")),
        )
        for key, part in parts.items()
        if key[3] in LANGUAGES
    }

    def by_seed(without=""):
        scores = [{} for _ in range(seeds)]
        for (seed, *key), (units, gold, predicted) in arrays.items():
            scores[seed][tuple(key)] = SCORERS[metric](gold[units != without], predicted[units != without])
        return np.array([contrasts_by_hand(score) for score in scores])

    estimate, of_seeds, of_documents, sizes = by_seed().mean(axis=0), by_seed().var(axis=0, ddof=1) / seeds, 0, []
    for stratum in strata:
        left = np.array([by_seed(name).mean(axis=0) for name in {u for key, u in unit.items() if key[0] in stratum}])
        of_documents += (len(left) - 1) / len(left) * ((left - left.mean(axis=0)) ** 2).sum(axis=0)
        sizes.append(len(left))
    variance = of_seeds + of_documents
    df = variance**2 / (of_seeds**2 / (seeds - 1) + of_documents**2 / (min(sizes) - 1)) if seeds >= 5 else seeds - 1
    p = 2 * stats.t.sf(abs(estimate) / variance**0.5, df)
    holm = [min(1, 5 / 3 * max((6 - rank) * q for rank, q in enumerate(sorted(p)) if q <= own)) for own in p]
    assert min(holm) > 0.05  # so Holm's method stops at its first level
    low, high = stats.t.interval(1 - 0.03 / 6, df, estimate, variance**0.5)

    table = build_table(db, "verdict", metric=metric)
    expected = {"estimate": estimate, "document_variance": of_documents, "low": low, "high": high, "p": p}
    for key, values in (expected | {"corrected_p": holm}).items():
        assert [found[key] for found in table.rows[:6]] == pytest.approx(list(values)), key


def test_a_planted_recency_effect_is_found_and_put_in_words(db):
    def supplied(block):
        return noisy(block, 6 if len(block.path) == 3 and block.path[-1].step.label == block.language else 1)

    plant(db, make_plan(invented_corpus(test=40), orders=["williams"], seeds=5), probabilities=supplied)
    table = build_table(db, "verdict")
    found = {entry["contrast"]: entry["verdict"] for entry in table.rows}
    assert [found[key] for key in ("last-shuffled", "recency", "primacy")] == ["better", "better", "inconclusive"]
    sentence = row(table, contrast="recency")["sentence"]
    assert re.fullmatch(r"Better: \+\d+\.\d points \(\+\d+\.\d to \+\d+\.\d\), 5 seeds", sentence)
    assert "(recency): better" in table.notes[0] and "primacy" not in table.notes[0]


def test_a_loss_is_called_worse(db):
    plant(db, make_plan(invented_corpus(), seeds=5), probabilities=lambda b: noisy(b, 8 / len(b.path) ** 2))
    assert row(build_table(db, "verdict"), contrast="ordered-shuffled")["verdict"] == "worse"


def test_equal_predictions_are_inconclusive_whatever_the_rounding(db):
    plan = make_plan(invented_corpus(test=7), arms=ARMS, orders=["williams"], seeds=5)
    plant(db, plan, probabilities=lambda block: block.gold)
    table = build_table(db, "verdict")
    assert {(found["verdict"], found["p"]) for found in table.rows} == {("inconclusive", 1)}
    assert "no contrast is conclusive" in table.notes[0] and "beat others" not in table.notes[0]


@pytest.mark.parametrize(
    ("orders", "shown"),
    [
        (["en,fr,de"], set()),
        (["en,fr,de", "de,fr,en"], set()),
        (["en,fr", "fr,en"], set()),
        (["en,fr,de", "fr,en,de"], {"primacy"}),
    ],
)
def test_position_effects_are_withheld_where_language_could_explain_them(db, orders, shown):
    plant(db, make_plan(invented_corpus(), orders=orders))
    table = build_table(db, "verdict")
    assert {found["contrast"] for found in table.rows} == {"ordered-shuffled", "last-shuffled", *shown}
    assert says(table, "withheld")


def test_one_test_document_gives_no_verdict(db):
    plant(db, make_plan(invented_corpus(test=1), seeds=3))
    assert {found["verdict"] for found in build_table(db, "verdict").rows} == {"no verdict"}


@pytest.mark.parametrize("level", [FIRST_LOOK, LATER_LOOK])
def test_an_interval_excludes_zero_just_where_the_verdict_is_conclusive(level):
    random, conclusive = np.random.default_rng(0), []
    for _ in range(60):
        dfs, estimates = random.uniform(3, 30, 6), random.normal(0, 4, 6)
        stated = [
            Finding(Contrast("", ""), 5, estimate, seed_variance=1, df=df, p=2 * stats.t.sf(abs(estimate), df))
            for df, estimate in zip(dfs, estimates, strict=True)
        ]
        findings = corrected(stated, level)
        assert [f.low > 0 or f.high < 0 for f in findings] == [f.verdict != "inconclusive" for f in findings]
        conclusive += [finding.conclusive for finding in findings]
    assert 0.1 < np.mean(conclusive) < 0.9


@pytest.mark.parametrize(
    ("trial", "world"),
    [
        (simulation.first_look, simulation.BOTH),
        (simulation.first_look, simulation.PARALLEL),
        (simulation.first_look, simulation.UNMATCHED),
        (simulation.first_look, simulation.COLLAPSING),
        (simulation.between_orders, simulation.DOCUMENT_NOISE),
    ],
    ids=["both noises", "parallel", "unmatched", "collapses", "orders"],
)
def test_simulated_studies_seldom_give_a_false_verdict_and_find_a_large_effect(trial, world):
    """The benchmark has the exact rates. Each of these faults gave 17% or more."""
    small = replace(world, sizes=(30,) * 4)
    assert max(simulation.rates(partial(trial, small), 60)) <= 0.085
    assert min(simulation.rates(partial(trial, replace(small, gain=0.8)), 5)) >= 0.8


@pytest.mark.parametrize("trial", [simulation.further_looks, simulation.sweep])
def test_the_slower_simulations_tell_a_large_gain_from_none(trial):
    small = replace(simulation.SEED_NOISE, sizes=(20,) * 3)
    assert max(simulation.rates(partial(trial, small), 3)) == 0
    assert min(simulation.rates(partial(trial, replace(small, gain=0.8)), 1)) == 1


@pytest.mark.parametrize("ids", ["shared", "none"], ids=["matched", "unmatched"])
def test_parallel_test_sets_count_once_though_no_group_says_so(ids, db, tmp_path):
    """Every language has the same mistakes, so the corpus is worth what one language is."""
    training = [
        r for seed, name in enumerate(LANGUAGES, 1) for r in parallel_rows(12, seed=seed, languages=[name], ids="none")
    ]
    tested = parallel_rows(40, ids=ids, shuffled=True)
    if ids == "shared":
        training = [r | {"id": f"training {n}"} for n, r in enumerate(training)]
    listed = [*(r | {"split": "test"} for r in tested), *(r | {"split": "train"} for r in training)]
    corpus = load_corpus(write_rows(tmp_path / "corpus.tsv", listed), ReadOptions(group_column="none"))

    def supplied(block):
        if block.role != "test":
            return block.gold
        texts = [source_of(d.text) for d in corpus.documents if (d.language, d.split) == (block.language, "test")]
        wrong = np.array([int(text[2:]) % (len(block.path) + 3) == 0 for text in texts])
        return np.where(wrong[:, None], np.roll(block.gold, 1, axis=1), block.gold)

    def variance(**settings):
        plant(db, make_plan(corpus, seeds=3, settings=settings), probabilities=supplied)
        return row(build_table(db, "verdict"), contrast="ordered-shuffled")["document_variance"]

    assert 3 * variance(group_column="none") == pytest.approx(variance())
    assert says(build_table(db, "verdict"), "fully correlated") == (ids == "none")


def test_unmatched_translations_within_another_columns_values_count_as_correlated():
    world = replace(simulation.UNMATCHED, sizes=(40,) * 3)
    split = simulation.simulate(world, 1, np.random.default_rng(0), one_order=True).eval_set.splits["test"]
    documents = [d._replace(language="news", id=f"{d.language}{d.id}", written_in=d.language) for d in split.documents]
    shifts, variances = np.random.default_rng(0).normal(size=(1, len(documents))), []
    for may_be_parallel in (False, True):
        jackknife = Jackknife([replace(split, documents=documents, may_be_parallel=may_be_parallel)], "micro_f1")
        variances.append((jackknife.deviations(shifts, ["news"])[0] ** 2).sum())
    assert variances[1] == pytest.approx(3 * variances[0])


@pytest.mark.parametrize("spelling", [str, lambda text: f" {text.upper()} "])
def test_copies_of_a_test_text_are_one_piece_of_evidence(db, spelling):
    corpus = invented_corpus(test=10)
    copies = [d._replace(id=f"{d.id} {n}", text=spelling(d.text)) for n in range(3) for d in corpus.documents]
    repeated = replace(corpus, documents=(*corpus.documents, *(d for d in copies if d.split == "test")))

    def supplied(block):
        random = np.random.default_rng([block.setup.seed, len(block.path), *block.language.encode()])
        wrong = (random.random((16, 4)) < 0.2)[block.gold @ [1, 2, 4, 8]]  # by the labels, and so the same for copies
        return block.gold ^ (wrong & (block.role == "test"))

    studies = [plant(db, make_plan(one, seeds=5), probabilities=supplied) for one in (corpus, repeated)]
    plain, copied = (build_table(db, "verdict", study).rows[0] for study in studies)
    assert plain["document_variance"] > 0
    for key in ("estimate", "document_variance", "df", "p"):
        assert copied[key] == pytest.approx(plain[key])
