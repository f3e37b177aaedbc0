import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from framing.engine import api
from framing.engine.services.export import render
from framing.engine.services.tables import build_table
from tests.support import planted, tiny

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


@pytest.mark.slow
def test_the_manuals_examples_run_and_load_no_torch(db, tmp_path, tiny_model, single_label_file):
    frame = pd.read_csv(single_label_file, sep="\t")
    frame[frame.language != "de"].to_csv(tmp_path / "corpus.csv", index=False)
    (tmp_path / "FacebookAI").mkdir()
    (tmp_path / "FacebookAI" / "xlm-roberta-base").symlink_to(tiny_model)
    examples = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    checks = f"""
import sys
assert "torch" not in sys.modules
assert list(labelled.index) == list(new.index) and list(labelled.columns[:2]) == list(new.columns)
stored = api.table("predictions", run=first).set_index(["language", "id"])
rows = corpus.sample(frac=1, random_state=0).assign(predicted="mine")
again = api.predict(first, rows, settings={{"threads": 1, "device": "{tiny.DEVICE}"}})
assert list(again.predicted) == list(stored.loc[list(zip(rows.language, rows.id.astype(str)))].predicted)
assert set(again.input_predicted) == {{"mine"}}
"""
    subprocess.run([sys.executable, "-c", examples + checks], cwd=tmp_path, check=True)
    assert (tmp_path / "verdict.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["scores", "verdict", "epochs"])
def test_a_table_is_the_csv(db, name):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), seeds=3))
    written = pd.read_csv(io.StringIO(render(build_table(db, name), "csv")))
    frame = api.table(name, db=db.path, study=api.runs(db=db.path).study.max())
    assert list(frame.columns) == list(written.columns)
    numbers = written.dropna(axis=1, how="all").select_dtypes("number")
    pd.testing.assert_frame_equal(frame[numbers.columns], numbers, check_dtype=False)


def test_labels_with_commas_are_unambiguous(db):
    corpus = planted.invented_corpus(labels=("a,b", "a", "b"))
    planted.plant(db, planted.make_plan(corpus))
    gold = {(d.language, d.id): sorted(d.labels) for d in corpus.documents}
    frame = api.table("predictions", db=db.path, run=1)
    assert {(row.language, row.id): sorted(row.gold_labels) for row in frame.itertuples()} == gold


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda db: api.table("verdikt", db=db), "Did you mean verdict"),
        (lambda db: api.figure("verdict", db=db), "holds no study"),
        (lambda db: api.runs(study="one", db=db), "is not an id"),
        (lambda db: api.table("compare", study=[], db=db), "is not an id"),
        (lambda db: api.table("versus", a=1, b=2, db=db), "take words"),
        (lambda db: api.runs(db=db.with_name("typo.db")), "no database"),
        (lambda db: api.predict(7, "demo", db=db), "no run 7"),
        (lambda db: api.run(pd.DataFrame({"text": ["a"]}), db=db), "no column of labels"),
        (lambda db: api.run(settings={"batch_sise": 1}, db=db), "batch_size"),
    ],
)
def test_bad_input_raises_the_one_exception(db, call, cause):
    with pytest.raises(api.InputError, match=cause):
        call(db.path)


def test_a_figure_warns_of_its_tables_caveats(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(parallel=True)))
    with pytest.warns(UserWarning, match="No verdict is possible"):
        api.figure("verdict", db=db.path)
