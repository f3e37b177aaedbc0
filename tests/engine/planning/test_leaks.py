"""Further corpora leak nothing, and a stored study that leaked says so."""

import pytest

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.engine.planning.planner import plan_study
from framing.engine.results.tables.registry import TABLES
from framing.engine.services import design
from framing.engine.services.cloning import as_it_was_trained, as_study
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.stage_data import StageData
from tests.engine.results.reference import any_table, says
from tests.support.engine import tiny_study
from tests.support.parallel import parallel_rows, source_of
from tests.support.planted import make_plan, plant
from tests.support.tiny import write_rows


@pytest.mark.parametrize("declared", [False, True], ids=["found", "declared"])
def test_a_further_corpus_adds_no_translation_of_a_held_out_text(declared, tmp_path, tiny_model):
    rows = parallel_rows(languages=("en", "fr"), ids="none" if declared else "shared", shuffled=True)
    rows = [row | {"group": source_of(row["text"])} for row in rows] if declared else rows
    data = write_rows(tmp_path / "own.tsv", [row for row in rows if row["language"] == "en"])
    further = write_rows(
        tmp_path / "further.tsv", [row | {"language": "en"} for row in rows if row["language"] == "fr"]
    )
    settings = {"extra_data": [further], "mlm_data": [further], "mlm_epochs": 1}
    plan = plan_study(tiny_study(data, tiny_model, settings=settings, arms="shuffled", seeds=2))
    [corpus], [supplement] = plan.corpora.values(), plan.supplements.values()
    assert Supplement.from_bytes(supplement.to_bytes()) == supplement
    assert any("left out 12 rows that translate a held-out document" in warning for warning in plan.warnings)
    tested = {source_of(document.text) for document in corpus.documents if document.split == "test"}
    assert len(supplement.unlabelled) == 48 and tested.isdisjoint(map(source_of, supplement.unlabelled))
    for run in plan.runs:
        stage_data = StageData(Rows(corpus, supplement, run.setup.settings), run.setup.validation, run.setup.seed)
        trained = [source_of(stage_data.rows.texts[row].content) for row in stage_data.training_rows(run.path[1].step)]
        held_out = tested | {source_of(corpus.documents[index].text) for index in run.setup.validation}
        assert held_out.isdisjoint(trained) and len(trained) == 2 * (60 - len(held_out))


def test_design_says_how_translations_were_found(db, tmp_path, tiny_model):
    study = tiny_study(write_rows(tmp_path / "corpus.tsv", parallel_rows()), tiny_model)
    assert any("matched by id" in warning for warning in design.look_ahead(db, study)[1].warnings)


def plant_as_released(db, source):
    corpus = load_corpus(source, ReadOptions(group_column="none", overlap="keep"))
    plant(db, make_plan(corpus, seeds=3))
    db.execute("UPDATE setups SET settings = json_remove(settings, '$.overlap')")
    return corpus


@pytest.mark.parametrize("ids", ["shared", "prefixed"])
def test_a_stored_study_that_trained_on_translations_says_so_in_every_table(ids, db, tmp_path):
    corpus = plant_as_released(db, write_rows(tmp_path / "corpus.tsv", parallel_rows(ids=ids)))
    trained = {source_of(document.text) for document in corpus.documents if document.split == "train"}
    count = sum(source_of(document.text) in trained for document in corpus.documents if document.split == "test")
    for name in TABLES:
        assert says(any_table(db, name), f"trained on copies or translations of {count} of its 36 test"), name
    assert "group_column" not in as_study(db, 1, None).settings
    assert as_it_was_trained(db, reads.study(db)).settings["group_column"] == "none"


def test_so_does_one_whose_translations_cannot_be_counted(db, tmp_path):
    plant_as_released(db, write_rows(tmp_path / "corpus.tsv", parallel_rows(ids="none")))
    assert says(build_table(db, "verdict"), "seems to have trained on translations of up to 36 test documents")


@pytest.mark.parametrize("copies", [0, 5])
def test_and_one_that_trained_on_copies(copies, db, tmp_path):
    rows = [
        row | {"split": "train" if n < 40 else "test"}
        for n, row in enumerate(parallel_rows(ids="none", languages=["en"]))
    ]
    plant_as_released(
        db, write_rows(tmp_path / "corpus.tsv", rows + [r | {"split": "train"} for r in rows[40 : 40 + copies]])
    )
    notes = [note for note in build_table(db, "compare").notes if "trained on copies" in note]
    assert ["of 5 of its 20 test documents" in note for note in notes] == ([True] if copies else [])
    assert as_it_was_trained(db, reads.study(db)).settings.get("overlap") == ("keep" if copies else None)


@pytest.mark.parametrize("setting", ["cleaning", "scoring_cleaning"])
def test_a_cleaning_that_erases_a_language_is_refused(setting, tiny_model):
    with pytest.raises(InputError, match=rf"{setting}=all would leave too many texts empty \(.*ru \d+ of \d+") as error:
        plan_study(tiny_study("demo", tiny_model, settings={setting: "all"}))
    assert len(error.value.fixes) == 2
    for fix in error.value.fixes:
        assert plan_study(tiny_study("demo", tiny_model, settings={setting: "all", **fix.values})).runs
