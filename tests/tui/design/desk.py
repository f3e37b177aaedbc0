"""A working folder in which the Design and Data panes need no network, and show nothing of this machine."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from framing.engine.study.presets import PRESETS
from framing.tui.app import Dashboard
from framing.tui.design import lookahead
from tests.tui.driving import settle, until


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch, tiny_model, single_label_file):
    (tmp_path / "tiny-model").symlink_to(tiny_model)
    (tmp_path / "topics.tsv").write_bytes(Path(single_label_file).read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS["demo"], "model", "tiny-model")
    monkeypatch.setitem(PRESETS["bertastic"], "model", "tiny-model")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(lookahead, "_PAUSE_SECONDS", 0.01)
    return tmp_path


async def planned(pilot):
    await settle(pilot)
    await until(pilot, lambda: not pilot.app.panes["design"].launch_box.state.activity)
    return pilot.app.panes["design"]


@asynccontextmanager
async def design(db, source="topics.tsv", size=(80, 24), **options):
    async with Dashboard(db, source, "design", **options).run_test(size=size, notifications=True) as pilot:
        yield pilot, await planned(pilot)
