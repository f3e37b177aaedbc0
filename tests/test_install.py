"""Installed away from the checkout, the demo trains. This downloads the demo's model once."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OPEN_EVERY_PANE = """
import asyncio, sys, framing.tui.app
from framing.engine.store.database import Database

async def visit():
    app = framing.tui.app.Dashboard(Database("runs.db"))
    async with app.run_test() as pilot:
        for key in "123456":
            await pilot.press(key)
            await pilot.pause()
        return len(app.panes)

assert framing.tui.app.__file__.startswith(sys.prefix)
print(asyncio.run(visit()))
"""


def output(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_copy_runs_the_demo_beside_the_users_own_modules(form, tmp_path):
    if form == "wheel":
        ignored = shutil.ignore_patterns(".*", "*.egg-info", "build", "runs.db*", "__pycache__")
        output(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--outdir",
            tmp_path,
            shutil.copytree(ROOT, tmp_path / "src", ignore=ignored),
        )
        [source] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    environment = tmp_path / "environment"
    output(sys.executable, "-m", "venv", "--without-pip", environment)
    output(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-deps", source)
    # The dependencies are borrowed. A folder added this way has its own .pth files ignored, the checkout's among them.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    project = tmp_path / "project"
    (project / "engine").mkdir(parents=True)
    for module in ("data.py", "engine/__init__.py"):
        (project / module).write_text("raise SystemExit('the user module was imported')")

    quick = ["--order", "en,fr", "--set", "max_epochs=1", "--set", "max_length=8", "--set", "threads=1", "--json"]
    printed = json.loads(output(environment / "bin/framing-tui", "run", *quick, cwd=project))

    assert [run["status"] for run in printed["runs"]] == ["done", "done"]
    assert output(environment / "bin/python", "-c", OPEN_EVERY_PANE, cwd=project).strip() == "6"
