import pytest

from framing.engine.planning.forecast import forecast
from framing.engine.planning.planner import plan_study
from framing.engine.services import storage
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.training.models.classifier import Classifier
from tests.support import tiny
from tests.support.engine import outcome, tiny_study, train

RECIPES = pytest.mark.parametrize(
    "settings", [{}, {"trainable_layers": 1}, {"mlm_epochs": 1, "trainable_layers": 2}], ids=str
)


@pytest.fixture
def other_db(tmp_path):
    return Database(tmp_path / "other.db")


def test_a_seed_repeats_and_another_differs(db, other_db, tiny_model, multi_label_file):
    study = tiny_study(multi_label_file, tiny_model, arms="shuffled", seeds=2)
    first, second = (
        [outcome(db, run) for run in train(db, study)],
        [outcome(other_db, r) for r in train(other_db, study)],
    )
    assert first == second
    assert first[0] != first[1]


@RECIPES
@pytest.mark.parametrize("pruned", [False, True])
def test_a_reused_prefix_gives_what_training_alone_does(pruned, settings, db, other_db, tiny_model, multi_label_file):
    def study(order):
        return tiny_study(multi_label_file, tiny_model, settings=settings, orders=[order], arms="ordered")

    [earlier] = train(db, study("en,de,fr"))
    before = outcome(db, earlier)
    if pruned:
        storage.prune(db)
    cost, shared = forecast(db, plan_study(study("en,fr,de"))), 2 if "mlm_epochs" in settings else 1
    assert (cost.stages_to_train, cost.stages_to_rebuild, cost.stages_to_reuse) == (
        2,
        shared * pruned,
        shared * (not pruned),
    )

    [reusing], [alone] = train(db, study("en,fr,de")), train(other_db, study("en,fr,de"))

    assert outcome(db, reusing) == outcome(other_db, alone)
    assert outcome(db, earlier) == before
    assert [stage.rebuilds for stage in reads.paths(db, [reusing.id])[reusing.id]] == [pruned] * shared + [0, 0]


@RECIPES
def test_test_labels_change_no_prediction(settings, db, other_db, tmp_path, tiny_model, multi_label_file):
    rows = tiny.invent_rows(multi_label=True)
    changed = [{**row, "labels": "a label of its own"} if row["split"] == "test" else row for row in rows]
    altered = tiny.write_rows(tmp_path / "altered.tsv", changed)
    runs = train(db, tiny_study(multi_label_file, tiny_model, settings=settings))
    others = train(other_db, tiny_study(altered, tiny_model, settings=settings))
    assert [outcome(db, run) for run in runs] == [outcome(other_db, run) for run in others]


@pytest.mark.parametrize("pruned", [False, True])
def test_other_test_texts_are_scored_without_training_again(
    pruned, db, other_db, tmp_path, tiny_model, multi_label_file
):
    rows = tiny.invent_rows(multi_label=True)
    changed = [{**row, "text": f"{row['text']} unseen1"} if row["split"] == "test" else row for row in rows]
    study = tiny_study(tiny.write_rows(tmp_path / "altered.tsv", changed), tiny_model, arms="ordered")
    [first] = train(db, tiny_study(multi_label_file, tiny_model, arms="ordered"))
    if pruned:
        storage.prune(db)
    cost = forecast(db, plan_study(study))
    assert (cost.stages_to_train, cost.stages_to_rebuild) == (0, 3 * pruned)

    [second], [alone] = train(db, study), train(other_db, study)

    assert outcome(db, second) == outcome(other_db, alone) != outcome(db, first)
    assert outcome(db, second, ["train", "validation"]) == outcome(db, first, ["train", "validation"])


def without_f1(epochs):
    """An epoch's F1 and accuracy use a threshold that is tuned on the watched languages, so they depend on those."""
    return [epoch._replace(val_f1=None, val_macro_f1=None, val_accuracy=None) for epoch in epochs]


def test_watching_fewer_languages_changes_no_prediction(db, other_db, tiny_model, multi_label_file):
    [watching] = train(db, tiny_study(multi_label_file, tiny_model, arms="ordered"))
    [blind] = train(other_db, tiny_study(multi_label_file, tiny_model, arms="ordered", settings={"watch": "current"}))
    for (label, *_, epochs, scores), (*_, own_epochs, own_scores) in zip(
        outcome(db, watching), outcome(other_db, blind), strict=True
    ):
        assert scores == own_scores
        assert len(epochs) > len(own_epochs)
        assert without_f1(epoch for epoch in epochs if epoch.language == label) == without_f1(own_epochs)


@pytest.mark.parametrize("watch", ["all", "current"])
def test_no_text_goes_through_the_kept_weights_twice(watch, db, tiny_model, multi_label_file, monkeypatch):
    calls, predict = [], Classifier.predict
    monkeypatch.setattr(
        Classifier, "predict", lambda self, rows, *rest: calls.append(len(rows)) or predict(self, rows, *rest)
    )
    study = tiny_study(
        multi_label_file, tiny_model, settings={"max_epochs": 2, "watch": watch}, orders="fr", arms="single"
    )
    saving = forecast(db, plan_study(study)).watching_share
    train(db, study)
    own, others, training, test = 9, 18, 63, 48
    assert calls == [own, *[others] * (watch == "all"), own, others, training, test]
    assert saving == (others / (3 * 2 * 21 + sum(calls)) if watch == "all" else 0)
