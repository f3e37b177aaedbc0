"""Every example study, end to end, on invented corpora in the tasks' shapes and with tiny models."""

import shutil
from pathlib import Path

import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import render
from framing.engine.services.study_files import load_study
from framing.engine.services.tables import build_table
from tests.engine.results.reference import any_table
from tests.support import task_fixtures, tiny
from tests.support.engine import train
from tests.support.translators import build_translator


@pytest.fixture(scope="module")
def example(tmp_path_factory, tiny_model):
    folder = Path(
        shutil.copytree(
            Path(__file__).parents[1] / "examples",
            tmp_path_factory.mktemp("copy") / "examples",
            ignore=shutil.ignore_patterns("corpora"),
        )
    )
    task_fixtures.exist_folder(folder / "corpora/exist")
    task_fixtures.hateval_folder(folder / "corpora/hateval", seed=1)
    task_fixtures.metwo_file(folder / "corpora/metwo.tsv", seed=2)
    bundle = str(task_fixtures.semeval_bundle(folder / "bundle", words=4))
    translator = build_translator(tmp_path_factory.mktemp("translator"), "t5")
    small = {
        "model": tiny_model,
        "english_model": tiny_model,
        "translator": translator,
        "max_epochs": 1,
        **tiny.ON_DEVICE,
    }

    def load(name, **settings):
        return load_study(folder / name).overridden({**small, **settings}, data=None if "exist" in name else bundle)

    return load


def test_bertastic_gives_every_table(example, db):
    runs = train(db, example("bertastic.toml"))
    assert [run.status for run in runs] == ["done"] * 20
    assert db.value("SELECT count(*) FROM stages WHERE label != 'untrained'") == 43
    empty = {name for name in TABLES if not any_table(db, name).rows}
    need_other_runs = {"translation", "search", "sweep", "verdict", "versus", "power", "rules"}
    assert empty <= need_other_runs


@pytest.mark.slow
def test_the_balanced_study_gives_a_verdict_on_every_contrast(example, db):
    assert {run.status for run in train(db, example("balanced.toml"))} == {"done"}
    contrasts = build_table(db, "verdict").rows
    assert len(contrasts) == 7 and all(contrast["corrected_p"] is not None for contrast in contrasts)


def test_translation_is_scored_by_the_original_language(example, db):
    assert [run.status for run in train(db, example("bertastic-translation.toml"))] == ["done"] * 2
    scored = {(row["arm"], row["language"]) for row in build_table(db, "scores").rows if row["split"] == "test"}
    assert scored == {
        (arm, name) for arm in ("english-only", "translated") for name in ("en", "fr", "de", "it", "pl", "ru", "all")
    }
    assert build_table(db, "translation").rows


def test_the_exist_systems_and_their_fusions_share_a_table(example, db):
    runs = train(db, example("exist-systems.toml", mlm_epochs=1))
    assert [run.status for run in runs] == ["done"] * 6
    shown = render(build_table(db, "compare"), "text")
    assert all(name in shown for name in (*(run.name for run in runs), "XLM-R-PreT-EHM (coarse)"))


def test_the_exist_variants_add_further_corpora_and_count_what_they_leave_out(example, db):
    study = example("exist-variants.toml")
    plan = plan_study(study)
    english, spanish, both, more = (run.path[0].size for run in plan.runs)
    assert (both, more - both) == (english + spanish, 80 + 16)
    assert any("left out 8 rows labelled DOUBTFUL" in warning for warning in plan.warnings)
    assert [run.status for run in train(db, study)] == ["done"] * 4
