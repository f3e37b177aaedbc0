import shutil

import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.store import queue, reads
from framing.engine.study.definition import Study
from framing.engine.study.presets import PRESETS
from tests.support.engine import FAST, drain, tiny_study


@pytest.mark.parametrize(("order", "warned"), [("en", True), ("en,fr", False)])
def test_an_order_of_one_language_gets_a_warning(order, warned, tiny_model, single_label_file):
    plan = plan_study(tiny_study(single_label_file, tiny_model, orders=[order]))
    assert any("no effect of order" in warning for warning in plan.warnings) == warned


def test_a_folder_named_as_the_presets_model_is_found_from_elsewhere(
    db, tmp_path, monkeypatch, tiny_model, single_label_file
):
    shutil.copytree(tiny_model, tmp_path / "here" / PRESETS["demo"]["model"])
    monkeypatch.chdir(tmp_path / "here")
    plan = plan_study(Study(data=single_label_file, preset="demo", arms="shuffled", settings=FAST))
    monkeypatch.chdir(tmp_path)
    drain(db, lambda: queue.add_study(db, plan))
    assert [run.status for run in reads.runs(db)] == ["done"]
