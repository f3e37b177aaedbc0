import asyncio
import threading

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.tui.background import Background, in_worker
from framing.tui.widgets.dialogs import Prompt
from tests.tui.driving import dashboard, screen_text, settle, until


async def test_keys_typed_ahead_reach_each_dialog_of_an_action_in_turn(db):
    answers = []

    @in_worker
    async def ask_twice(pane):
        for _ in range(2):
            await pane.background.read(lambda: threading.Event().wait(0.05))
            answers.append(await pane.app.push_screen_wait(Prompt("Name")))

    async with dashboard(db, "history") as pilot:
        ask_twice(pilot.app.panes["history"])
        for key in ("1", "enter", "2", "enter"):
            pilot.app.simulate_key(key)
        await until(pilot, lambda: len(answers) == 2)
        assert (answers, pilot.app.tab) == (["1", "2"], "history")


async def test_an_input_error_ends_an_action_and_is_shown_with_its_key(db):
    def refuse():
        raise InputError("The disk [/b] is full.", RunCommand("prune"))

    @in_worker
    async def act(pane):
        await pane.background.call(refuse)
        raise AssertionError("the action went on")

    async with dashboard(db, "history") as pilot:
        act(pilot.app.panes["history"])
        await settle(pilot)
        assert "The disk [/b] is full. Press p in Engine (6)." in screen_text(pilot.app)


async def test_a_slot_skips_to_its_newest_job_while_the_screen_answers(db):
    gate, ran, delivered = threading.Event(), [], []

    def work(number):
        ran.append(number)
        gate.wait(60)
        return number

    async with dashboard(db, "history") as pilot:
        background = Background(pilot.app)
        for number in range(4):
            background.load(lambda number=number: work(number), delivered.append, slow=True)
            while not ran:
                await asyncio.sleep(0.01)
        await pilot.press("T")
        assert not pilot.app.current_theme.dark
        gate.set()
        await settle(pilot)
        assert (ran, delivered) == ([0, 3], [3])
