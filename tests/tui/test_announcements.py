import re

import pytest

from framing.engine.services import control, on_finish
from framing.engine.services.answer import study_answer
from framing.engine.store import recording
from framing.tui.terminal.attention import notification_sequence, title_sequence
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, type_in, until
from tests.tui.terminal import COMMAND, Terminal

HOSTILE = "a;b\x07\x1b]0;owned\x1b\\\x9c\n[/b]"


def announce_end(db, study_id):
    with db.writing():
        recording.notify(db, "information", "The engine's own wording.", ended_study=study_id)


def notices(app):
    return [(notice.title, notice.message, notice.timeout) for notice in app._notifications]


@pytest.mark.parametrize(
    ("environment", "start", "end"),
    [
        ({"TERM": "xterm-256color"}, "\x1b]9;", "\x07"),
        ({"TERM": "foot"}, "\x1b]777;notify;", "\x07"),
        ({"TERM": "screen", "TMUX": "/tmp/socket"}, "\x1bPtmux;\x1b\x1b]9;", "\x07\x1b\\"),
        ({"TERM": "tmux-256color"}, "\x1bPtmux;\x1b\x1b]9;", "\x07\x1b\\"),
    ],
)
def test_users_text_cannot_end_a_notification_or_a_title(environment, start, end):
    sequence = notification_sequence(f"Study {HOSTILE}", HOSTILE * 100, environment)
    assert sequence.startswith(start) and sequence.endswith(end) and len(sequence) < 600
    inside = sequence[len(start) : -len(end)]
    assert inside.isprintable() and inside.count(";") == ("777" in start)
    assert title_sequence(HOSTILE)[len("\x1b]2;") : -1].isprintable()


async def test_the_closing_notice_holds_the_answer_and_stays_until_a_key(db):
    sample_studies.finished(db, seeds=1, name="mine [/b]")
    async with dashboard(db, "history") as pilot:
        await until(pilot, lambda: pilot.app.window_title == "framing-tui")
        announce_end(db, 1)
        await until(pilot, "Study 1, mine [/b], is done")
        [(_, text, seconds)] = notices(pilot.app)
        assert text.startswith(study_answer(db, 1).sentence) and "`framing-tui" not in text
        assert seconds > 24 * 3600 and pilot.app.window_title == "Done · mine [/b] · framing-tui"
        await press(pilot, "down")
        [(_, same_text, seconds)] = notices(pilot.app)
        assert (same_text, seconds, pilot.app.window_title) == (text, 10, "framing-tui")
        await press(pilot, "3")
        assert notices(pilot.app) == []


def test_a_terminal_gets_the_progress_in_its_title_and_is_told_when_the_engine_dies(db, tmp_path):
    plan = sample_studies.half_finished(db)
    sizes = [stage.size for stage in plan.stages.values()]
    title = f"\x1b]2;{int(100 * sum(sizes[:3]) / sum(sizes))}% · 1/2 runs · de first · framing-tui\x07".encode()
    with (
        sample_studies.engine_at_work(db, plan) as kill_engine,
        Terminal(COMMAND, cwd=tmp_path, size=(80, 24), TMUX="1") as terminal,
    ):
        terminal.wait_for(lambda: title in terminal.written)
        kill_engine()
        terminal.wait_for(lambda: "\x1b]2;Interrupted · de first".encode() in terminal.written)
        told = rb"\x1bPtmux;\x1b\x1b\]9;Study 1, de first, was interrupted: So far \(1 of 2 runs[^\x07]*\x07\x1b\\\x07"
        assert len(re.findall(told, terminal.written)) == 1
        assert terminal.quit() == 0
        assert b"\x1b[23;2t" in terminal.written


async def test_resuming_and_adding_seeds_pass_on_the_command_for_the_end(db, monkeypatch):
    asked = []
    monkeypatch.setattr(on_finish, "run_when_finished", lambda db, study_id, command: asked.append((study_id, command)))
    monkeypatch.setattr("framing.engine.workers.launcher._start_engine", lambda db, lock: None)
    monkeypatch.setattr(control, "add_seeds", lambda db, study_id, count: range(1, 2))
    sample_studies.finished(db, seeds=1)
    sample_studies.half_finished(db)
    async with dashboard(db, "history", on_finish="tell me") as pilot:
        await press(pilot, "R", "end", "R")
        assert asked == [(2, "tell me")], "a study with nothing to resume does not end again"
        await press(pilot, "plus")
        await type_in(pilot, "1")
        assert asked[1:] == [(1, "tell me")]
