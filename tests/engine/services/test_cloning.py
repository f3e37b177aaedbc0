import pytest

from framing.engine.services import design
from framing.engine.services.cloning import as_study
from framing.engine.store import reads
from framing.engine.workers import launcher
from tests.support import tiny
from tests.support.engine import tiny_study


@pytest.fixture
def launch(db, monkeypatch):
    """Launch a study that never trains, and return the name under which it was stored."""
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    return lambda study: reads.study(db, design.launch(db, design.make_plan(study), agreed=True)).name


def test_a_clone_keeps_the_users_name_and_adds_what_differs(db, launch, single_label_file, tiny_model):
    assert launch(tiny_study(single_label_file, tiny_model, name="pilot")) == "pilot"
    assert launch(as_study(db, 1, None).overridden({"replay": "0.3"})) == "pilot + replay=0.3"
    assert launch(as_study(db, 2, None).overridden({"replay": "0.5"})) == "pilot + replay=0.5"
    assert launch(as_study(db, 1, None).overridden({}, orders=["de,en"])) == "pilot + order=de,en"
    assert launch(as_study(db, 1, None).overridden({"workers": "2"}, orders=["en,fr,de"])) == "pilot"


def test_a_default_name_follows_the_order(db, launch, single_label_file, tiny_model):
    study = tiny_study(single_label_file, tiny_model, orders=["en,fr"])
    name = launch(study)
    assert launch(study.overridden({"patience": "1"})) == f"{name} + patience=1"
    reversed_clone = as_study(db, 1, None).overridden({"replay": "0.3"}, orders=["fr,en"])
    assert launch(reversed_clone) == name.replace("en,fr", "fr,en") + " + replay=0.3"


def test_a_pilot_run_is_cloned_as_its_study(db, launch, single_label_file, tiny_model):
    launch(tiny_study(single_label_file, tiny_model, orders=["easiest-first"]))
    assert as_study(db, 1, reads.runs(db)[0].id) == as_study(db, 1, None)


def test_a_run_on_one_value_is_cloned_whatever_the_value_is_called(db, launch, tmp_path, tiny_model):
    domains = {"en": "all", "fr": "law, EU", "de": "C++", "es": "mean"}
    rows = [row | {"domain": domains[row["language"]]} for row in tiny.invent_rows()]
    source = tiny.write_rows(tmp_path / "domains.tsv", rows)
    launch(tiny_study(source, tiny_model, arms="shuffled,single", settings={"order_column": "domain"}))
    for run in reads.runs(db):
        [clone] = design.make_plan(as_study(db, 1, run.id)).runs
        assert clone.path[-1].key == reads.paths(db, [run.id])[run.id][-1].key
