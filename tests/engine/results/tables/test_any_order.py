"""Tables of a study that orders another column's values, or whose orders mix and revisit."""

from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

from framing.data.order_text import join_values
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import FORMATS, render
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from tests.engine.results.reference import any_table, row, rows, says, score_of
from tests.support.planted import invented_corpus, make_plan, plant

ARMS = ["shuffled", "ordered", "shuffled-then-target", "shuffled-shards", "single", "untrained", "cumulative"]
FIELDS = {"all": "all", "law, C++": "law, C++", "mean": "[mean]", "mean_sd": "[mean_sd]", "seeds": "[seeds]"}
"""Awkward values with the keys of their fields. The last is never trained on."""
HARMLESS = dict(zip(FIELDS, "abcde", strict=True))


def with_values(names):
    """Plant the same predictions under these names."""
    base = invented_corpus(tuple("abcd"), ("e",), train=7, test=6)
    renamed = dict(zip("abcde", names, strict=True))
    corpus = replace(base, documents=tuple(d._replace(language=renamed[d.language]) for d in base.documents))
    trained = list(names)[:4]

    def supplied(block):
        trained_on = [[list(names).index(name) for name in stage.step.languages] for stage in block.path]
        numbers = [block.setup.seed, list(names).index(block.language), *(n for own in trained_on for n in (9, *own))]
        wrong = np.random.default_rng(numbers).random(block.gold.shape) < 0.2
        return 0.1 + 0.8 * (block.gold ^ (wrong & (block.role == "test")))

    orders = [join_values(trained[place:] + trained[:place]) for place in range(4)]
    plan = make_plan(replace(corpus, order_column="category"), arms=ARMS[:3] + ARMS[4:6], orders=orders, seeds=3)
    return plan, supplied


@pytest.fixture(scope="module")
def by_category(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("values") / "runs.db")
    for names in (FIELDS, HARMLESS.values()):
        plan, supplied = with_values(names)
        plant(db, plan, probabilities=supplied)
    return db


@pytest.mark.parametrize("name", ["compare", "recency", "position", "transfer", "forgetting", "labels", "verdict"])
def test_a_values_name_changes_no_figure(by_category, name):
    awkward, harmless = (build_table(by_category, name, study) for study in (1, 2))
    keys = {HARMLESS[value] + end: key + end for value, key in FIELDS.items() for end in ("", "_sd")}
    assert len(awkward.rows) == len(harmless.rows) > 0
    for ours, theirs in zip(awkward.rows, harmless.rows, strict=True):
        if ours["name"] == "constant prediction":  # it is chosen on the training split, which is drawn by name
            continue
        expected = {keys.get(key, key): value for key, value in theirs.items() if isinstance(value, int | float)}
        assert {key: value for key, value in ours.items() if isinstance(value, int | float)} == pytest.approx(expected)


def test_the_row_over_all_values_is_told_from_a_value_called_all(by_category):
    scores = rows(build_table(by_category, "scores", 1), run=1, split="test")
    assert {found["language"]: found["documents"] for found in scores} == dict.fromkeys(FIELDS, 6) | {"(all)": 30}
    order = join_values(list(FIELDS)[:4])
    overall, *each = rows(
        any_table(by_category, "versus", 1, sides=(f"'order={order}'", "arm=shuffled")), measure="score"
    )
    assert [overall["language"], each[0]["language"]] == ["(all)", "all"]
    assert overall["estimate"] == pytest.approx(mean(found["estimate"] for found in each))


def test_a_value_with_a_comma_is_starred_where_it_is_zero_shot(by_category):
    table = build_table(by_category, "compare", 1)
    [column] = [column for column in table.columns if column.language == "law, C++"]
    assert [column.is_starred(row(table, order=order, arm="single")) for order in ("all", '"law, C++"')] == [
        True,
        False,
    ]


@pytest.mark.parametrize("name", TABLES)
def test_headings_and_sentences_use_the_columns_name(by_category, name):
    table = any_table(by_category, name, 1)
    words = [table.title, *(column.title for column in table.columns), *table.notes]
    words += [str(found.get("name")) for found in table.rows[:20]]
    assert "language" not in " ".join(words).lower().replace("masked-language", "")
    assert table.unit == "category" and "categorys" not in " ".join(words)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Study 1 has one order that mixes and revisits. Study 2 has its prefixes, and plain orders beside it."""
    db, corpus = Database(tmp_path_factory.mktemp("mixed") / "runs.db"), invented_corpus(train=7, test=6)
    plant(db, make_plan(corpus, arms=ARMS, orders=["en+de,fr,de,en"], seeds=3))
    orders = ["en+de", "en+de,fr", "en+de,fr,de", "fr,en+de", "williams"]
    plant(db, make_plan(corpus, arms=ARMS[:3], orders=orders, seeds=3))
    return db


@pytest.mark.parametrize("name", [name for name in TABLES if name not in ("epochs", "predictions")])
def test_every_table_takes_such_orders_or_says_why_not(mixed, name):
    for study in (1, 2):
        table = any_table(mixed, name, study)
        assert all(render(table, format) for format in FORMATS[:2])
        if name in ("position", "rules", "verdict"):
            assert says(table, "no single position")
        else:
            assert table.rows or name in ("search", "sweep", "translation")


def test_positions_come_from_the_plain_orders_alone(mixed):
    plain = [found["run"] for found in build_table(mixed, "provenance", 2).rows if "+" not in found["order"]]
    for name, wanted in (("position", {"name": "mean"}), ("verdict", {"contrast": "recency"})):
        whole, part = (rows(build_table(mixed, name, 2, run_ids=ids), **wanted)[-1] for ids in (None, plain))
        assert all(whole.get(key) == part.get(key) for key in ("position_3", "position_3_low", "estimate", "p"))
        assert whole.get("position_3") or whole.get("estimate")


def test_transfer_counts_from_a_languages_latest_stage_and_forward_from_its_first(mixed):
    score = score_of(mixed, [1, 2])

    def after(order, language, arm="ordered"):
        return mean(score[arm, order, seed, language] for seed in range(3))

    table, whole = build_table(mixed, "forgetting", 1), "en+de,fr,de,en"
    backward, forward = row(table, name="backward transfer"), row(table, name="forward transfer")
    assert backward["de"] == pytest.approx(after(whole, "de") - after("en+de,fr,de", "de"))
    assert backward["fr"] == pytest.approx(after(whole, "fr") - after("en+de,fr", "fr"))
    assert forward["fr"] == pytest.approx(after("en+de,fr", "fr") - after("fr", "fr", "single"))
    assert "en" not in backward and not {"en", "de"} & forward.keys()
    assert row(table, name="1 en+de")["zero_shot"] == "fr,es"
    against = build_table(mixed, "versus", a="study=1 arm=ordered", b="study=2 order=de+en,fr,de")
    theirs = after("en+de,fr,de", "fr") - after("en+de,fr", "fr")
    assert row(against, measure="backward transfer", language="fr")["estimate"] == pytest.approx(
        backward["fr"] - theirs
    )


def test_convergence_shows_the_examples_that_a_revisit_adds(mixed):
    found = build_table(mixed, "convergence", 1).rows[0]
    sizes = {r["language"]: r["documents"] for r in rows(build_table(mixed, "scores", 1), run=1, split="train")}
    assert found["extra_examples"] == pytest.approx(found["ordered"] - found["shuffled"])
    assert found["extra_examples"] == pytest.approx(4 * (sizes["en"] + sizes["de"]), abs=4)
    assert says(build_table(mixed, "verdict", 1), "may come from the further training")
    assert "speed_up" not in row(build_table(mixed, "convergence", 2), name="fr,en+de")
