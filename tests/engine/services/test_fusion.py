from dataclasses import replace

import numpy as np
import pytest

from framing.data.errors import InputError
from framing.engine.results.fused import fuse_probabilities
from framing.engine.results.loader import threshold_of
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.fusion import fuse, fused_threshold
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from tests.engine.results.reference import best_f1, marks, plain_f1, probabilities, row, rows, says
from tests.support.planted import invented_corpus, make_plan, plant

COARSE = {"law": "law", "*": "other"}
FINE = invented_corpus(task="single-label")
BINARY = replace(
    FINE,
    labels=("other", "law"),
    documents=tuple(d._replace(labels=(COARSE.get(d.labels[0], "other"),)) for d in FINE.documents),
)


def shuffled(db, corpus, **settings):
    plant(db, make_plan(corpus, arms=["shuffled"], settings=settings))


def test_columns_are_matched_by_name_and_fine_classes_summed():
    fine = (("a", "b", "law"), np.array([[0.3, 0.3, 0.4]]), COARSE)
    binary = (("other", "law"), np.array([[0.2, 0.8]]), {})
    labels, fused = fuse_probabilities([fine, binary, (("law", "other"), np.array([[0.3, 0.7]]), COARSE)])
    assert dict(zip(labels, fused[0], strict=True)) == pytest.approx({"law": 0.5, "other": 0.5})
    assert fuse_probabilities([fine, fine])[0] == ("a", "b", "law")
    with pytest.raises(InputError, match="different labels"):
        fuse_probabilities([(*fine[:2], {}), binary])


def test_a_fusion_is_a_run_with_the_mean_probabilities_and_its_own_threshold(db):
    corpus = invented_corpus()
    shuffled(db, corpus)
    shuffled(db, corpus, cleaning="punctuation")
    fused = fuse(db, [2, 1], "Both")
    [run] = reads.runs_by_id(db, [fused])
    listed = build_table(db, "predictions", run_ids=[1, 2, fused])
    one, other, both = (probabilities(rows(listed, run=run_id), corpus.labels) for run_id in (1, 2, fused))
    assert (run.study, run.arm) == (2, "fusion") and np.allclose(both, (one + other) / 2)
    tuned = rows(listed, run=fused, split="validation")
    gold, scores = marks(tuned, "gold", corpus.labels), probabilities(tuned, corpus.labels)
    assert plain_f1(gold, marks(tuned, "predicted", corpus.labels)) == pytest.approx(best_f1(gold, scores))
    assert fused_threshold(db, reads.runs_by_id(db, [1, 2])) == threshold_of(db, run)
    tables = {name: build_table(db, name) for name in TABLES if name != "versus"}
    assert row(tables["compare"], arm="fusion")["name"] == "Both" and says(
        tables["compare"], "Both averages the probabilities of"
    )
    assert row(tables["provenance"], run=fused)["members"] == "1,2"


def test_a_fine_run_fuses_with_a_binary_one_on_the_binary_task(db):
    shuffled(db, FINE, coarse_labels=COARSE)
    shuffled(db, BINARY)
    listed = build_table(db, "predictions", run_ids=[1, 2, fuse(db, [1, 2])])
    fine, binary, fused = (rows(listed, run=run_id, split="test") for run_id in (1, 2, 3))
    law = [(a["p_law"] + b["p_law"]) / 2 for a, b in zip(fine, binary, strict=True)]
    assert [r["predicted"] for r in fused] == ["law" if p > 0.5 else "other" for p in law]
    assert [r["gold"] for r in fused] == [r["gold"] for r in binary]
    table = build_table(db, "pooled", run_ids=[1, 2, 3])
    assert [r["arm"] for r in rows(table, task="2 classes")] == ["shuffled", "fusion", *["shuffled"] * 2, "constant"]


def test_members_of_other_seeds_are_validated_only_where_none_of_them_trained(db):
    plant(db, make_plan(invented_corpus(train=40), arms=["shuffled"], seeds=3))
    listed = build_table(db, "predictions", run_ids=[1, 2, fuse(db, [1, 2])])
    one, other, fused = ({(r["language"], r["id"]) for r in rows(listed, run=n, split="validation")} for n in (1, 2, 4))
    assert fused == one & other != one
    fuse(db, [2, 3])
    table = build_table(db, "compare")
    assert [r["seeds"] for r in rows(table, arm="fusion")] == [1, 1]
    assert says(table, f"validated only on the {len(fused)} documents")


def test_a_studys_fusions_are_averaged_over_seeds(db):
    systems = [{"name": "A"}, {"name": "B", "settings": {"batch_size": 4, "coarse_labels": COARSE}}]
    plant(db, make_plan(FINE, arms=["shuffled"], seeds=2, systems=systems, fusions=[{"systems": ["A", "B"]}]))
    fusions = rows(build_table(db, "compare"), arm="fusion")
    assert [(r["name"], r["seeds"]) for r in fusions] == [("Late fusion", 2), ("Late fusion (coarse)", 2)]


def test_a_studys_fusion_that_cannot_be_made_spares_the_other_runs(db):
    systems = [{"name": "A"}, {"name": "B", "settings": {"subtask": 1}}]
    fields = {"arms": ["shuffled"], "systems": systems, "fusions": [{"systems": ["A", "B"]}]}
    plant(db, make_plan(lambda settings: BINARY if settings.subtask == 1 else FINE, **fields))
    table = build_table(db, "compare")
    assert len(rows(table, arm="shuffled")) == 2 and says(table, "Run 3 (Late fusion) is left out")


def test_a_fusion_within_a_fusion_stands_for_its_members(db):
    plant(db, make_plan(FINE, arms=["single"]))
    assert [member.id for member in reads.fusion_members(db, fuse(db, [fuse(db, [1, 2]), 2, 3]))] == [1, 2, 3]


def _other_training_ids(corpus):
    return replace(corpus, documents=tuple(d._replace(id=d.id.replace("train", "new")) for d in corpus.documents))


@pytest.mark.parametrize(
    ("other", "settings", "message"),
    [
        (invented_corpus(), {}, "two or more runs that differ"),
        (invented_corpus(test=17), {"batch_size": 4}, "not tested on the same documents"),
        (invented_corpus(seed=1), {}, "different gold labels"),
        (invented_corpus(labels=("x", "y")), {}, "different labels"),
        (FINE, {}, "multi-label run cannot be fused with a single-label"),
        (_other_training_ids(invented_corpus()), {"batch_size": 4}, "nothing to tune its threshold on"),
    ],
)
def test_runs_that_do_not_fit_are_refused_and_nothing_is_stored(db, other, settings, message):
    shuffled(db, invented_corpus())
    shuffled(db, other, **settings)
    with pytest.raises(InputError, match=message):
        fuse(db, [1, 2])
    assert len(reads.runs(db)) == 2


def test_an_unfinished_run_is_refused(db):
    plant(db, make_plan(FINE), stages=2)
    with pytest.raises(InputError, match="Run 2 has no results yet"):
        fuse(db, [1, 2])
