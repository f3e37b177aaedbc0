"""The installed command inside tmux, driven by the escape sequences that a terminal sends for the mouse."""

import shlex
import shutil
import subprocess
import time

import pytest

from framing.engine.store import reads
from tests.support import tiny
from tests.support.engine import wait_for, wait_until_idle
from tests.tui.terminal import COMMAND

DOMAINS = {"en": "law, EU", "fr": "news 10", "de": "news 2", "es": "all"}


class Tmux:
    def __init__(self, socket):
        self._socket = socket

    def run(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def type(self, text):
        self.run("send-keys", "-H", *(f"{byte:02x}" for byte in text.encode()))

    def mouse(self, button, column, row, *, release=False):
        """Send an SGR mouse report. Button 0 is the left one, and 32 is a move while it is held."""
        self.type(f"\x1b[<{button};{column + 1};{row + 1}{'m' if release else 'M'}")

    def find(self, text):
        """Wait until the text is on the screen, and return its column and row."""
        deadline = time.monotonic() + 120
        while True:
            screen = self.run("capture-pane", "-p")
            for row, line in enumerate(screen.splitlines()):
                if text in line:
                    return line.index(text), row
            assert time.monotonic() < deadline, f"{text!r} never appeared:\n{screen}"
            time.sleep(0.1)

    def click(self, text):
        column, row = self.find(text)
        self.mouse(0, column, row)
        self.mouse(0, column, row, release=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_a_study_ordered_by_a_column_is_dragged_launched_and_announced(db, desk, tiny_model, monkeypatch):
    rows = tiny.invent_rows()
    for row in rows:
        row["domain"] = DOMAINS[row.pop("language")]
    tiny.write_rows(desk / "domains.tsv", rows)
    settings = tiny.FAST | {"model": tiny_model, "max_epochs": 1}
    command = [COMMAND, "--db", str(db.path), "--data", "domains.tsv", "--preset", "demo"]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    command += ["--on-finish", 'echo "$FRAMING_STATUS" >> finished.txt']

    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    tmux = Tmux("tmux.socket")  # The path is relative, since that of a socket must be short.
    tmux.run("new-session", "-d", "-x", "80", "-y", "24", "-c", str(desk), shlex.join(command))
    try:
        tmux.click("order by")
        tmux.find("Order by")
        tmux.click("domain   ")
        column, row = tmux.find("1 ≡ law, EU")
        assert (tmux.find("2 ≡ news 2")[1], tmux.find("3 ≡ news 10")[1]) == (row + 1, row + 2)
        tmux.mouse(0, column + 6, row)
        tmux.mouse(32, column + 6, row + 1)
        tmux.mouse(32, column + 8, row + 2)
        tmux.find("◀ to 3")
        tmux.mouse(0, column + 8, row + 2, release=True)
        tmux.find("3 ≡ law, EU")
        tmux.click("l  Launch")
        wait_for(lambda: reads.runs(db))
        wait_until_idle(db)
        wait_for(lambda: (desk / "finished.txt").exists() and (desk / "finished.txt").read_text())
    finally:
        tmux.run("kill-server")

    assert [(run.arm, run.order, run.status) for run in reads.runs(db)] == [
        ("shuffled", (), "done"),
        ("ordered", ("news 2", "news 10", '"law, EU"'), "done"),
    ]
    assert (desk / "finished.txt").read_text() == "done\n"
