from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

from framing.engine.jobs import messages
from framing.engine.jobs.messages import CheckpointSaved, Epochs
from framing.engine.store import contents, queue, reads
from framing.engine.store.database import Database
from framing.engine.study.partition import partition
from framing.engine.training import loop, stage_runner
from framing.engine.training.models.packed_classifier import PackedClassifier
from tests.support import tiny
from tests.support.engine import drain, outcome, tiny_study, train

OVERFITS = {"learning_rate": 0.02, "max_epochs": 40, "patience": 3}


def validation_of(db, run, language):
    setup = contents.setup_of(db, run)
    corpus, stage = contents.corpus(db, setup.corpus), reads.paths(db, [run.id])[run.id][-1]
    [digest] = [texts for *part, texts in setup.blocks if part == [language, "validation"]]
    gold = [corpus.documents[index].labels[0] for index in partition(corpus, setup.validation)[language, "validation"]]
    return [corpus.labels.index(label) for label in gold], contents.probabilities(db, stage.key, [digest])[digest]


@pytest.mark.parametrize("restore_best", [True, False])
def test_stops_after_patience_and_passes_on_the_chosen_epoch(restore_best, db, tiny_model, single_label_file):
    settings = {**OVERFITS, "restore_best": restore_best}
    [run] = train(db, tiny_study(single_label_file, tiny_model, settings=settings, orders=["fr"], arms="ordered"))
    [stage] = reads.paths(db, [run.id])[run.id]
    own = [epoch for epoch in reads.epochs(db, [stage.key])[stage.key] if epoch.language == "fr"]
    best = int(np.argmin([epoch.val_loss for epoch in own])) + 1

    assert (stage.epochs, len(own), stage.hit_cap) == (best + 3, best + 3, False)
    assert stage.best_epoch == (best if restore_best else stage.epochs)
    assert max(epoch.epoch for epoch in own if epoch.kept) == stage.best_epoch
    assert stage.examples == own[-1].examples == 21 * stage.epochs
    gold, probabilities = validation_of(db, run, "fr")
    assert log_loss(gold, probabilities) == pytest.approx(own[stage.best_epoch - 1].val_loss, abs=1e-5)
    assert f1_score(gold, probabilities.argmax(1), average="micro") == pytest.approx(own[stage.best_epoch - 1].val_f1)


def test_can_stop_on_f1(db, tiny_model, single_label_file):
    settings = {**OVERFITS, "stop_on": "f1", "watch": "current"}
    [run] = train(db, tiny_study(single_label_file, tiny_model, settings=settings, orders=["fr"], arms="ordered"))
    [stage] = reads.paths(db, [run.id])[run.id]
    assert stage.best_epoch == 1 + np.argmax([epoch.val_f1 for epoch in reads.epochs(db, [stage.key])[stage.key]])


def test_an_epochs_threshold_favours_no_language(db, tiny_model, multi_label_file):
    [run] = train(db, tiny_study(multi_label_file, tiny_model, settings=OVERFITS, orders=["fr"], arms="ordered"))
    setup, [stage] = contents.setup_of(db, run), reads.paths(db, [run.id])[run.id]
    corpus = contents.corpus(db, setup.corpus)
    gold, scores = {}, {}
    for language, role, texts in setup.blocks:
        if role == "validation":
            documents = [corpus.documents[index] for index in setup.parts(corpus)[language, role]]
            gold[language] = np.array([[label in one.labels for label in corpus.labels] for one in documents])
            scores[language] = contents.probabilities(db, stage.key, [texts])[texts]

    all_gold, all_scores = np.vstack(list(gold.values())), np.vstack(list(scores.values()))
    best = max(np.unique(all_scores), key=lambda cut: f1_score(all_gold, all_scores >= cut, average="micro"))
    expected = {language: f1_score(gold[language], scores[language] >= best, average="micro") for language in gold}
    epochs = reads.epochs(db, [stage.key])[stage.key]
    assert {one.language: one.val_f1 for one in epochs if one.epoch == stage.best_epoch} == pytest.approx(expected)


@pytest.mark.parametrize(("patience", "flagged"), [(5, True), (0, False)])
def test_the_epoch_cap_is_reported_unless_epochs_are_fixed(patience, flagged, db, tiny_model, single_label_file):
    [run] = train(db, tiny_study(single_label_file, tiny_model, settings={"patience": patience}, arms="shuffled"))
    [stage] = reads.paths(db, [run.id])[run.id]
    assert (stage.epochs, stage.hit_cap) == (3, flagged)


@pytest.mark.parametrize(
    "settings",
    [
        {"piece_tokens": 40, "max_epochs": 5},
        {"mlm_epochs": 2, "trainable_layers": 1},
        {"precision": "fp16", "schedule": "linear"},
    ],
    ids=str,
)
def test_stopping_again_and_again_changes_nothing(settings, db, tmp_path, tiny_model, multi_label_file):
    study = tiny_study(multi_label_file, tiny_model, settings=settings, orders=["en,fr"], arms="ordered")
    calm_db, asked, stops = Database(tmp_path / "calm.db"), {}, []

    def stop_soon(job, events):
        """After more calls each time that it has got no further, so that every phase is hit and none is endless."""
        asked[id(job)] = (job, asked.get(id(job), (job, 0))[1] + 1)
        if stopping := asked[id(job)][1] > 4 + len(stops):
            stops.append(job.stage.label)
        return stopping

    [disturbed], [calm] = train(db, study, stop_soon), train(calm_db, study)

    assert min(stops.count("en"), stops.count("fr")) >= 1
    assert len(stops) >= 5
    assert outcome(db, disturbed) == outcome(calm_db, calm)
    assert not db.folder.checkpoint_sizes()


@pytest.mark.parametrize("damage", ["none", "flipped", "cut", "deleted"])
def test_a_damaged_checkpoint_is_found_and_its_stage_trained_again(damage, db, tmp_path, tiny_model, multi_label_file):
    study = tiny_study(multi_label_file, tiny_model, settings={"patience": 0}, arms="shuffled")
    restarts = []

    def stop_in_epoch_three(job, events):
        if stopping := sum(isinstance(event, Epochs) for event in events) == 3:
            with db.writing():
                queue.halt(db, [1], "stopped")
        return stopping

    def note_restart(job, events):
        restarts[:] = [event for event in events if isinstance(event, Epochs | CheckpointSaved)][:1]

    [run] = train(db, study, stop_in_epoch_three)
    [path] = map(db.folder.checkpoint, db.folder.checkpoint_sizes())
    content = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        path.write_bytes({"none": content, "flipped": flipped, "cut": content[:-100]}[damage])

    drain(db, lambda: queue.requeue(db, [run.id], {}), note_restart)

    calm_db = Database(tmp_path / "calm.db")
    assert outcome(db, run) == outcome(calm_db, train(calm_db, study)[0])
    assert {record.epoch for record in restarts[0].records} == ({1, 2} if damage == "none" else set())
    assert any("is damaged" in notice.text for notice in reads.notices(db)) == (damage in ("flipped", "cut"))


def test_damaged_weights_are_rebuilt(db, tmp_path, tiny_model, multi_label_file):
    [single] = train(db, tiny_study(multi_label_file, tiny_model, orders=["en"], arms="ordered"))
    weights = db.folder.weights(reads.paths(db, [single.id])[single.id][0].key)
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    study, calm_db = tiny_study(multi_label_file, tiny_model, arms="ordered"), Database(tmp_path / "calm.db")

    assert outcome(db, train(db, study)[0]) == outcome(calm_db, train(calm_db, study)[0])
    assert any("being rebuilt" in notice.text for notice in reads.notices(db))


def test_a_diverged_stage_fails_visibly_and_spares_the_next(db, tmp_path, tiny_model, single_label_file):
    systems = [{"name": "wild", "settings": {"learning_rate": 1e30}}, {"name": "tame"}]
    wild, tame = train(db, tiny_study(single_label_file, tiny_model, arms="ordered", systems=systems))

    assert (wild.status, tame.status) == ("failed", "done")
    assert "Diverged" in wild.error
    first = reads.paths(db, [wild.id])[wild.id][0]
    assert reads.epochs(db, [first.key])[first.key][-1].train_loss is None
    assert first.finished is None
    calm_db = Database(tmp_path / "calm.db")
    assert outcome(db, tame) == outcome(
        calm_db, train(calm_db, tiny_study(single_label_file, tiny_model, arms="ordered"))[0]
    )


@pytest.mark.parametrize("stops", [False, True])
def test_preparation_is_reported_and_counted_apart_from_the_pace(stops, db, tiny_model, single_label_file, monkeypatch):
    """The clock moves by 100 seconds for each micro-batch of the frozen layers, and otherwise stands still."""
    clock, seen = [0.0], []
    embed = PackedClassifier._embed

    def slow_embed(classifier, rows):
        clock[0] += 100
        return embed(classifier, rows)

    def watch(job, events):
        if not any(events is earlier for earlier in seen):
            seen.append(events)
        return stops and len(seen) == 1 and any(getattr(event, "records", None) for event in events)

    monkeypatch.setattr(PackedClassifier, "_embed", slow_embed)
    for module in (messages, loop, stage_runner):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    study = tiny_study(
        single_label_file, tiny_model, settings={"trainable_layers": 1}, orders=["en,fr"], arms="ordered"
    )
    [run] = train(db, study, watch)

    first, second = reads.paths(db, [run.id])[run.id]
    assert len(seen) == 2 + stops
    assert first.seconds == first.preparation_seconds == clock[0] > 0
    assert second.seconds == second.preparation_seconds == 0
    reports = [event for event in seen[0] if getattr(event, "phase", "") == "running the frozen layers"]
    assert [report.done for report in reports] == sorted({report.done for report in reports})
    assert {report.total for report in reports} == {len(tiny.invent_rows())}
    assert reports[0].preparation_left is None
    assert 0 < reports[-1].preparation_left < reports[1].preparation_left
