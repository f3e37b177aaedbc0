import pytest
from sklearn.metrics import f1_score

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.engine.services.fusion import fuse
from framing.engine.services.live import LiveRequest, look
from framing.engine.services.mistakes import Filter, mistakes
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from tests.support import command, planted, tiny
from tests.support.engine import tiny_study, train

MAPPING = "health:health,*:other"


def coarse(label):
    return "health" if label == "health" else "other"


def predictions(db, run_id, split="test"):
    rows = build_table(db, "predictions", run_ids=[run_id]).rows
    return [row for row in rows if row["split"] == split and row["language"] != tiny.ZERO_SHOT]


@pytest.fixture
def fine_and_binary(db, single_label_file):
    for options, settings in (({}, {"coarse_labels": MAPPING}), ({"label_map": MAPPING}, {})):
        corpus, name = (
            load_corpus(single_label_file, ReadOptions(group_column="none", **options)),
            "binary" if options else "fine",
        )
        plan = planted.make_plan(corpus, arms="shuffled", systems=[{"name": name}], settings=settings)
        planted.plant(db, plan, probabilities=lambda block: planted.noisy(block, 0.3))


def test_a_fusions_member_is_shown_under_both_rules(db, fine_and_binary):
    fuse(db, [1, 2], "both")
    table, rows = build_table(db, "pooled", [1, 2]), predictions(db, 1)
    gold = [coarse(row["gold"]) for row in rows]
    mapped = f1_score(gold, [coarse(row["predicted"]) for row in rows], average="macro")
    summed = f1_score(gold, ["health" if row["p_health"] > 0.5 else "other" for row in rows], average="macro")
    found = {row["name"]: (row["coarse_rule"], row["test_macro_f1"]) for row in table.rows}
    assert mapped != summed
    assert found["fine (coarse)"] == ("mapped", pytest.approx(mapped))
    assert found["fine (coarse, summed)"] == ("summed", pytest.approx(summed))
    assert found["both"][0] == "summed"
    shared = set.intersection(*({row["id"] for row in predictions(db, run, "validation")} for run in (1, 2)))
    assert "coarse rules differ" in (notes := " ".join(table.notes)) and f"only on the {len(shared)} doc" in notes


def test_what_a_second_run_fixed_and_broke(db, fine_and_binary):
    first, second = ({r["id"]: coarse(r["gold"]) == coarse(r["predicted"]) for r in predictions(db, n)} for n in (1, 2))
    listed = command.run_json(db, "mistakes", 1, 2, "--format", "json")
    assert {row["id"]: row["change"] for row in listed if row["id"] in first} == {
        id_: "fixed" if second[id_] else "broke" for id_ in first if first[id_] != second[id_]
    }
    assert listed
    with pytest.raises(InputError, match="no label 'nope'"):
        mistakes(db, [1]).table(Filter(gold="nope"))


@pytest.mark.parametrize("multi_label", [False, True])
def test_macro_f1_is_recorded_stopped_on_and_shown(multi_label, db, tmp_path, tiny_model):
    rows = [r for n, r in enumerate(tiny.invent_rows(multi_label=multi_label, train=90)) if n % 3 == 0 or n % 5 == 0]
    data = tiny.write_rows(tmp_path / "uneven.tsv", [row for row in rows if row["language"] == "en"])
    settings = {"stop_on": "macro_f1", "headline": "macro_f1", "max_epochs": 5, "patience": 5, "learning_rate": 3e-4}
    [run] = train(db, tiny_study(data, tiny_model, arms="shuffled", settings=settings))
    [stage] = reads.paths(db, [run.id])[run.id]
    epochs, validated = reads.epochs(db, [stage.key])[stage.key], predictions(db, run.id, "validation")
    gold, found = ([[label in row[key] for label in tiny.LABELS] for row in validated] for key in ("gold", "predicted"))
    best = max(epochs, key=lambda epoch: epoch.val_macro_f1)
    assert best.epoch == stage.best_epoch
    assert best.val_macro_f1 == pytest.approx(f1_score(gold, found, average="macro", zero_division=0))
    assert any(epoch.val_macro_f1 != epoch.val_f1 for epoch in epochs)

    plotted = look(db, LiveRequest(runs=(run.id,)), None).plotted
    subject = plotted.subjects[0]
    shown = subject.course(plotted.measure, ["en"], subject.spans("epoch")).now.y
    assert (plotted.metric_title, shown) == ("macro-F1", best.val_macro_f1)
    db.execute("UPDATE epochs SET val_macro_f1 = NULL")
    assert look(db, LiveRequest(runs=(run.id,)), None).plotted.metric_title == "micro-F1"
