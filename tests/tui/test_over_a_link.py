"""The installed command, in a pseudo-terminal that pyte emulates."""

import random
import shutil
import signal
import time

import psutil
import pytest

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.tui.terminal.driver import _PATIENCE_SECONDS
from tests.tui import sample_studies
from tests.tui.terminal import COMMAND, DOWN, ESCAPE, Terminal

UP, RIGHT, LEFT = "\x1b[A", "\x1b[C", "\x1b[D"
PHRASES = (
    *("2", "3", "4", "4", DOWN, DOWN, UP, RIGHT, LEFT, "\r", ESCAPE, " ", "n", "t", "o", "x", "s", "?"),
    *("4/ord", "/l 1", "4rfinal\r", "4gbest\r", ":pl", "\x7f", "u", "A"),
)
"""None launches, deletes or writes a file, and none is T. A 4 leads to History, since r and g write in Compare."""


def opened(folder, **options):
    terminal = Terminal(COMMAND, cwd=folder, size=(80, 24), emulated=True, HF_HUB_OFFLINE="1", **options)
    terminal.wait_for("History")
    return terminal


def stored(path):
    db = Database(path)
    return [study.name for study in reads.studies(db)], [(r.name, r.tags, r.notes, r.pinned) for r in reads.runs(db)]


@pytest.mark.slow
def test_a_burst_of_keys_acts_in_order_and_odd_bytes_do_no_harm(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    with opened(tmp_path) as terminal:
        terminal.wait_for("English")
        terminal.type("4/l 1")
        terminal.wait_for("  l 1")
        terminal.type(b"\x15\x1b" + b"\x1b[M \xc8!" + b"\xe9" + b"rfinal\r")
        terminal.wait_for("1 · final")
        terminal.type("?")
        terminal.wait_for("Help: History")
        assert terminal.quit("\x03") == 0
    assert stored(db.path)[0] == ["final"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_keys_end_in_the_same_state_one_by_one_and_in_one_write(db, tmp_path, seed):
    sample_studies.finished(db, seeds=2)
    db.close()
    (other := tmp_path / "other").mkdir()
    shutil.copy(db.path, other)
    phrases = random.Random(seed).choices(PHRASES, k=20)
    keys = ["4", *(key for phrase in phrases for key in ([phrase] if phrase[0] == ESCAPE else phrase))]
    with opened(tmp_path) as slow, opened(other) as fast:

        def agree(dark):
            fast.read(0.01)
            grounds = {terminal.screen.buffer[0][0].bg for terminal in (slow, fast)}
            return slow.shown == fast.shown and len(grounds) == 1 and (grounds.pop() < "8") == dark

        for key in keys:
            slow.type(key)
            slow.wait_for_silence(0.15)
        fast.type("".join(keys))
        for turn, tab in enumerate(("", "4", "2", "3")):  # the theme shows when both have come this far
            for terminal in (slow, fast):
                terminal.type(f"{ESCAPE * 3}{tab}T")
            slow.wait_for(lambda dark=turn % 2 == 1: agree(dark), 60)
    assert stored(db.path) == stored(other / "runs.db")
    assert all(path.name.startswith("runs.db") for path in other.iterdir())


@pytest.mark.slow
def test_frames_are_skipped_while_the_terminal_is_behind_and_the_last_makes_up_for_them(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    with opened(tmp_path) as terminal:
        terminal.type("2")
        terminal.wait_for("By language")
        terminal.wait_for_silence(0.5)
        answer, terminal.answer = terminal.answer, (held := []).append
        began = time.monotonic()
        terminal.type("TT" * 5 + RIGHT * 7 + "4rdone\r2")
        terminal.wait_for(lambda: reads.study(db).name == "done")
        periods = 1 + (time.monotonic() - began) // _PATIENCE_SECONDS  # after each, the answers count as lost
        assert len(held) <= 3 * periods
        terminal.answer = answer
        answer("".join(held))
        terminal.wait_for(lambda: "fr, epoch 3, kept" in terminal.shown and "runs done · done" in terminal.shown)


def test_sigterm_restores_the_terminal(db, tmp_path):
    with opened(tmp_path) as terminal:
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.quit("") == 128 + signal.SIGTERM
        assert b"\x1b[?1049l" in terminal.written and b"\x1b[?1003l" in terminal.written


@pytest.mark.parametrize(("stop", "starts"), [(signal.SIGSTOP, 1), (signal.SIGTSTP, 2)])
def test_a_stopped_dashboard_goes_on_with_one_reader_of_keys(db, tmp_path, stop, starts):
    with opened(tmp_path) as terminal:
        process, written = psutil.Process(terminal.process.pid), terminal.written
        terminal.type("")
        process.send_signal(stop)
        terminal.wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        process.resume()
        terminal.answer("4")
        terminal.wait_for("Filter")
        assert (written + terminal.written).count(b"\x1b[?1049h") == starts
        assert terminal.quit() == 0


def test_a_latin_1_terminal_gets_only_its_own_characters(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    with Terminal(COMMAND, cwd=tmp_path, size=(80, 24), PYTHONIOENCODING="latin-1") as terminal:
        terminal.wait_for("History")
        terminal.type(b"4rcaf\xe9\r")
        terminal.wait_for(lambda: reads.study(db).name == "café" and "d shuffled" in terminal.text)
        assert "\\u" not in terminal.text and b"\xe2" not in terminal.written
