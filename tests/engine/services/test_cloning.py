import pytest

from framing.engine.services import design
from framing.engine.services.cloning import as_study
from framing.engine.store import reads
from framing.engine.workers import launcher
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
