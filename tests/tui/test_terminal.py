import base64
import re
import subprocess
import sys

from framing.engine.services.export import render
from framing.engine.services.tables import build_table
from tests.tui import sample_studies
from tests.tui.terminal import COMMAND, DOWN, Terminal


def test_the_installed_command_in_a_real_terminal(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    expected = render(build_table(db, "compare"), "csv")
    environment = {"NO_COLOR": "1", "COLORTERM": "truecolor", "FRAMING_PLOT": "ascii"}
    with Terminal(COMMAND, size=(80, 24), cwd=tmp_path, **environment) as terminal:
        terminal.wait_for("History")
        for keys, text in (("4", "two orders"), (f"{DOWN}{DOWN}\r", "***")):
            terminal.type(keys)
            terminal.wait_for(text)
        assert not re.search("[⠁-⣿]", terminal.text)
        colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", terminal.written)
        assert {len(set(channels)) for channels in colours} == {1}, "NO_COLOR leaves greys only"
        for keys, text in (
            ("3n", "constant prediction"),
            ("e", "compare.csv"),
            ("\r", "Wrote"),
            ("y", "LaTeX"),
            ("\r", "clipboard"),
        ):
            terminal.type(keys)
            terminal.wait_for(text)
        assert b"\x1b]52;c;" + base64.b64encode(expected.encode()) in terminal.written
        assert terminal.quit() == 0
        assert b"\x1b[?1049l" in terminal.written
    assert (tmp_path / "compare.csv").read_text() == expected


def test_listing_runs_imports_nothing_heavy(db):
    sample_studies.finished(db, seeds=1)
    script = """
import sys
from framing.engine.services.history import listed_runs
from framing.engine.store.database import Database
assert len(listed_runs(Database(sys.argv[1]), None)) == 3
assert not {"numpy", "pydantic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, db.path], check=True)


def test_the_frame_imports_nothing_heavy_and_no_pane_imports_torch():
    script = """
import sys
from framing.tui.app import TABS
assert not {"numpy", "pydantic", "plotext", "sqlite_utils"} & set(sys.modules)
for tab in TABS.values():
    tab.pane_class()
assert not {"torch", "transformers", "datasets", "sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
