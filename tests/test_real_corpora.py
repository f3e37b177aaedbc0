"""The real MiniLM on real corpora must reach what a correct trainer does. It downloads the model once."""

import pytest

from framing.engine.services.tables import build_table
from framing.engine.study.definition import Study
from tests.support.engine import train_detached

LANGUAGES = ["en", "fr", "de", "it", "pl", "ru"]


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(
    ("corpus", "floor"), [pytest.param("sib200/topics.tsv", 0.82, marks=pytest.mark.long), ("xed/emotions.tsv", 0.37)]
)
def test_the_demo_preset_reaches_the_reference(corpus, floor, db, real_data):
    study = Study(data=str(real_data / corpus), preset="demo", orders=[LANGUAGES], settings={"threads": 1})
    runs, rows = train_detached(db, study), build_table(db, "scores").rows
    for run in runs:
        scores = [
            r["micro_f1"] for r in rows if (r["run"], r["split"]) == (run.id, "test") and r["language"] in LANGUAGES
        ]
        assert len(scores) == 6
        assert sum(scores) / 6 >= floor
