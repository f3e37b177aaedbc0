"""A seeded walk over two folders, which train the same studies to different weights and exchange their databases.

After every step, each finished run must show the scores that it was trained to, and predict as it scored.
FRAMING_WALK_STEPS sets the walk's length, and FRAMING_WALK_SEED its seed.
"""

import os
import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from sklearn.metrics import accuracy_score

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import control, storage
from framing.engine.services.merging import merge
from framing.engine.services.predict import predict
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.workers import launcher
from tests.support import tiny
from tests.support.engine import gap_to_stored, stop_at, tiny_study, train, wait_for, work_in_this_process

STEPS = int(os.environ.get("FRAMING_WALK_STEPS", "16"))
SEED = int(os.environ.get("FRAMING_WALK_SEED", "0"))
ACTS = ("launch", "stop", "kill", "resume", "copy", "merge", "move", "prune", "delete")
START_ENGINE = launcher._start_engine


class Side:
    """One folder, with its own corpus and model, and a record of what its finished runs have shown."""

    def __init__(self, folder, piece_tokens, model):
        self.folder, self.settings = folder, {"piece_tokens": piece_tokens, "learning_rate": 0.01}
        shutil.copytree(model, folder / "model")
        tiny.write_rows(folder / "corpus.tsv", tiny.invent_rows())
        self.shown = {}
        Database(self.path).close()

    @property
    def path(self):
        return self.folder / "runs.db"

    def study(self, chance):
        order = chance.choice(["en,fr", "fr,en", "en,fr,de"])
        data, model = str(self.folder / "corpus.tsv"), str(self.folder / "model")
        return tiny_study(data, model, settings=self.settings, orders=[order], first_seed=chance.randrange(2))


def shown_by(db, run):
    """Return what a run is, with its scores and its probabilities."""
    scores = {(row["language"], row["split"]): row["accuracy"] for row in _rows(db, "scores", run)}
    probabilities = [row["p_money"] for row in _rows(db, "predictions", run)]
    return reads.study(db, run.study).created, run.name, run.seed, scores, probabilities


def _rows(db, table, run):
    return build_table(db, table, run_ids=[run.id]).rows


class Walk:
    def __init__(self, root, model, monkeypatch):
        self.root, self.monkeypatch, self.chance = root, monkeypatch, random.Random(SEED)
        self.sides = [Side(root / "here", 2048, model), Side(root / "there", 24, model)]
        self.moves = 0

    def launch(self, side, other):
        with closing(Database(side.path)) as db:
            control.launch(db, plan_study(side.study(self.chance)))

    def stop(self, side, other):
        with closing(Database(side.path)) as db:
            with db.writing():
                queue.record_engine_death(db)
            train(db, side.study(self.chance), stop_at(db, self.chance.choice(["en", "fr"])))

    def kill(self, side, other):
        """A real engine is killed once it has trained a stage, and leaves its write-ahead log behind."""
        with closing(Database(side.path)) as db, self.monkeypatch.context() as patch:
            patch.setattr(launcher, "_start_engine", START_ENGINE)
            count = "SELECT count(finished) FROM stages"
            before = db.value(count)
            control.launch(db, plan_study(side.study(self.chance).overridden({"checkpoint_seconds": 0})))
            wait_for(lambda: db.value(count) > before or not engine_lives(db.folder))
            control.kill_engine(db)
            wait_for(lambda: not engine_lives(db.folder))
            log = Path(f"{db.path}-wal").read_bytes()
            shutil.copy(db.path, self.root / "killed.db")
        # Closing our connection has tidied up, which nobody does after a real kill.
        shutil.copy(self.root / "killed.db", side.path)
        Path(f"{side.path}-wal").write_bytes(log)

    def resume(self, side, other):
        with closing(Database(side.path)) as db:
            for study in reads.studies(db):
                control.resume(db, study.id, {"piece_tokens": side.settings["piece_tokens"]})

    def copy(self, side, other):
        """The other database is copied over this one, whose folder stays."""
        Database(other.path).close()
        shutil.copy(other.path, side.path)
        try:
            Database(side.path).close()
        except InputError as error:
            assert f"Remove {side.path}-wal" in error.text
            Path(f"{side.path}-wal").unlink()
        side.shown = dict(other.shown)

    def merge(self, side, other):
        with closing(Database(side.path)) as db:
            merge(db, other.path)
            now = {run.id: shown_by(db, run) for run in reads.runs(db) if run.finished}
        for theirs in other.shown.values():
            assert theirs in now.values(), "a merged run shows what it showed there"
        for run_id in now.keys() - side.shown.keys():
            assert now[run_id] in other.shown.values()

    def move(self, side, other):
        self.moves += 1
        side.folder = side.folder.rename(self.root / f"moved-{self.moves}")

    def prune(self, side, other):
        with closing(Database(side.path)) as db:
            storage.prune(db)

    def delete(self, side, other):
        with closing(Database(side.path)) as db:
            runs = reads.runs(db)
            if not runs:
                return
            chosen = self.chance.choice(runs)
            if self.chance.random() < 0.5:
                gone = [chosen]
                storage.delete_runs(db, [chosen.id])
            else:
                gone = reads.runs(db, chosen.study)
                storage.delete_study(db, chosen.study)
        for run in gone:
            side.shown.pop(run.id, None)

    def check(self, side):
        """This works on a copy, because predicting rebuilds weights and would hide the next step's faults."""
        copy = shutil.copytree(side.folder, self.root / "checked")
        with closing(Database(copy / "runs.db")) as db:
            assert retention.integrity_faults(db) == []
            runs = reads.runs(db)
            assert [run.error for run in runs if run.status == "failed"] == []
            finished = [run for run in runs if run.finished]
            assert side.shown.keys() <= {run.id for run in finished}
            for run in finished:
                shown = shown_by(db, run)
                assert side.shown.setdefault(run.id, shown) == shown
                self.check_predictions(db, run, shown[3], str(copy / "corpus.tsv"))
        for cache in copy.glob("runs.db.files/scores-*"):  # a stale cache is one of the dangers
            shutil.copy(cache, side.folder / "runs.db.files")
        shutil.rmtree(copy)

    def check_predictions(self, db, run, scores, corpus):
        """A rebuild repeats its first training's conditions, so on one processor it never has to say that it cannot."""
        labelled = predict(db, [run.id], corpus, {}, lambda *_: None, split="test")
        assert gap_to_stored(db, run.id, labelled) < 1e-4
        for language in tiny.FILLERS:
            pairs = zip(labelled.documents, labelled.predicted, strict=True)
            own = [(document.labels[0], labels[0]) for document, labels in pairs if document.language == language]
            assert accuracy_score(*zip(*own, strict=True)) == pytest.approx(scores[language, "test"])


@pytest.mark.slow
def test_each_run_shows_its_own_scores_and_predicts_as_it_scored(tmp_path, monkeypatch, tiny_model):
    work_in_this_process(monkeypatch)
    walk = Walk(tmp_path, tiny_model, monkeypatch)
    acts = [*ACTS, *walk.chance.choices([*ACTS, "merge", "merge", "copy", "delete"], k=max(0, STEPS - len(ACTS)))]
    walk.chance.shuffle(acts)
    steps = [("launch", 0), ("launch", 1), *((act, walk.chance.randrange(2)) for act in acts)]
    for act, place in steps:
        print(act, "here" if place == 0 else "there")  # pytest shows this if the walk fails
        side, other = walk.sides[place], walk.sides[1 - place]
        getattr(walk, act)(side, other)
        walk.check(side)
