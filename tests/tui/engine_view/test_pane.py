import socket
import subprocess
import sys

import psutil

from framing.engine.services import doctor
from framing.engine.store import reads, recording
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, settle, until


async def test_the_queue_is_reordered_and_cancelled_and_the_log_grows(db):
    with sample_studies.engine_at_work(db, sample_studies.half_finished(db)):
        planted.plant(db, sample_studies.make_plan(name="later"), stages=0)
        async with dashboard(db, "engine") as pilot:
            await press(pilot, "down", "K")
            await until(pilot, lambda: pilot.app.panes["engine"].queue.cursor_row == 0)
            assert [study.name for study in reads.queued_studies(db)] == ["later", "de first"]
            await press(pilot, "s", "y")
            assert {run.status for run in reads.runs(db, 2)} == {"stopped"}

            db.folder.log.write_text("".join(f"line {n} [red]\n" for n in range(200)))
            await until(pilot, "line 199 [red]")
            await until(pilot, lambda: pilot.app.machine_load and pilot.app.machine_load in screen_text(pilot.app))


async def test_the_log_keeps_to_its_end_when_its_box_shrinks_unless_scrolled_back(db):
    sample_studies.finished(db, seeds=1)
    db.folder.log.write_text("".join(f"line {n}.\n" for n in range(200)))
    async with dashboard(db, "engine") as pilot:
        await until(pilot, "line 199.")
        await pilot.resize_terminal(80, 24)
        await settle(pilot)
        assert "line 199." in screen_text(pilot.app)

        pilot.app.query_one("#log").scroll_home(animate=False, immediate=True)
        await pilot.resize_terminal(120, 36)
        await settle(pilot)
        assert "line 0." in screen_text(pilot.app)


async def test_prune_asks_first(db):
    sample_studies.finished(db, seeds=1)
    weights = db.folder.weights(reads.paths(db, [1])[1][0].key)
    weights.parent.mkdir(parents=True)
    weights.write_bytes(bytes(3_000_000))
    async with dashboard(db, "engine") as pilot:
        assert "3.0 MB can be pruned" in screen_text(pilot.app)
        await press(pilot, "p", "n")
        assert weights.exists()
        await press(pilot, "p", "y")
        assert not weights.exists()
        assert "0.0 MB can be pruned" in screen_text(pilot.app)


async def test_a_hung_engine_can_be_ended(db):
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as hung,
        sample_studies.engine_at_work(db, sample_studies.half_finished(db)),
    ):
        async with dashboard(db, "engine") as pilot:
            await press(pilot, "X")
            assert len(pilot.app.screen_stack) == 1
            with db.writing():
                recording.engine_started(db, socket.gethostname(), hung.pid, psutil.Process(hung.pid).create_time())
                db.execute("UPDATE engine SET heartbeat = 1")
            await until(pilot, "seems hung")
            await press(pilot, "X", "y")
            assert hung.wait(60) == -9


async def test_the_doctor_gives_each_fix(db, monkeypatch):
    monkeypatch.setattr(doctor, "_torch", lambda gpus: doctor.Check("PyTorch", "built for the CPU", "Install another."))
    async with dashboard(db, "engine") as pilot:
        await press(pilot, "d")
        for words in ("✗ PyTorch", "Install another.", "✓ Database"):
            assert words in screen_text(pilot.app)
