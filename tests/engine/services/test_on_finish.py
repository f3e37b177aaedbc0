"""A real detached process waits for each study, and a real shell runs the command."""

import os
import shlex
from contextlib import suppress

import psutil
import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.services.answer import study_answer
from framing.engine.services.on_finish import run_when_finished
from framing.engine.store import engine_lock, queue, reads
from tests.support import planted
from tests.support.engine import ENDLESS, has_ended, tiny_study, wait_for

FIELDS = '"$FRAMING_STUDY" "$FRAMING_NAME" "$FRAMING_STATUS" "$FRAMING_RESULT" "$FRAMING_ON_FINISH"'


class Inbox:
    def __init__(self, db, path):
        self.db, self.path = db, path
        self.command = f"printf '%s\\n' {FIELDS} >> {shlex.quote(str(path))} # a-secret-token"

    def waiters(self):
        found = []
        for process in psutil.Process().children():
            with suppress(psutil.Error):
                if {"framing.engine.services.on_finish", str(self.db.path)} <= set(process.cmdline()):
                    found.append(process)
        return found

    def lines(self):
        """Wait until every waiting process has ended, and return what the commands wrote."""
        wait_for(lambda: all(map(has_ended, self.waiters())))
        return self.path.read_text().splitlines()


@pytest.fixture
def inbox(db, tmp_path_factory):
    inbox = Inbox(db, tmp_path_factory.mktemp("inbox") / "mail")
    yield inbox
    for process in inbox.waiters():
        process.kill()


@pytest.fixture
def engine(db):
    """This process stands in for the engine by holding its lock."""
    with os.fdopen(engine_lock.acquire(db.folder)):
        yield


def test_it_runs_once_after_a_searchs_last_round_and_is_stored_nowhere(db, inbox, engine, monkeypatch):
    name = "it's $(touch x) `a name`"
    plan = planted.make_plan(planted.invented_corpus(), orders=["search"], seeds=3, name=name)
    study_id = planted.plant(db, plan, stages=1)
    monkeypatch.setenv("FRAMING_ON_FINISH", inbox.command)
    assert run_when_finished(db, study_id, inbox.command)
    assert run_when_finished(db, study_id)
    [waiter] = wait_for(inbox.waiters)
    wait_for(lambda: str(db.path) in [file.path for file in waiter.open_files()])
    assert "a-secret-token" not in " ".join(waiter.cmdline())
    assert not inbox.path.exists()

    with db.writing():  # the engine, too, finishes a round and queues the next in one transaction
        planted.plant_what_follows(db, study_id)

    assert inbox.lines() == ["1", name, "done", study_answer(db, study_id).sentence, ""]
    db.close()
    for file in db.path.parent.rglob("*"):
        assert file.is_dir() or b"a-secret-token" not in file.read_bytes()


def test_a_stop_is_reported_and_a_resumed_study_can_ask_again(db, inbox, engine):
    plan = planted.make_plan(planted.invented_corpus())
    study_id = planted.plant(db, plan, stages=0)
    run_when_finished(db, study_id, inbox.command)
    control.stop_study(db, study_id)
    assert inbox.lines()[2] == "stopped"

    with db.writing():
        queue.requeue(db, [1, 2], {})
    run_when_finished(db, study_id, inbox.command)
    planted.plant_results(db, plan)
    assert inbox.lines()[2::5] == ["stopped", "done"]


def test_a_killed_engine_is_reported_as_a_failure(db, inbox, tiny_model, single_label_file):
    study_id = control.launch(db, plan_study(tiny_study(single_label_file, tiny_model, settings=ENDLESS)))
    run_when_finished(db, study_id, inbox.command)
    wait_for(lambda: control.kill_engine(db))
    assert inbox.lines()[2] == "failed"


def test_a_removed_database_is_reported_and_not_made_again(db, inbox, engine):
    run_when_finished(db, planted.plant(db, planted.make_plan(planted.invented_corpus()), stages=0), inbox.command)
    db.path.unlink()
    _, name, status, result, _ = inbox.lines()
    assert (name, status, "removed" in result, db.path.exists()) == ("planted", "failed", True, False)


def test_a_command_that_fails_leaves_a_notice_and_its_output(db, monkeypatch):
    study_id = planted.plant(db, planted.make_plan(planted.invented_corpus()), stages=0)
    monkeypatch.delenv("FRAMING_ON_FINISH", raising=False)
    assert not run_when_finished(db, study_id)
    run_when_finished(db, study_id, "echo no mail today >&2; exit 3")
    [notice] = wait_for(lambda: reads.notices(db))
    assert "status 3" in notice.text
    output, failure = db.folder.on_finish_log.read_text().splitlines()
    assert output == "no mail today" and "study 1 failed with status 3" in failure
