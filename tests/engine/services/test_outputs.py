"""No output may replace an input, wherever the two have been moved."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.services.outputs import check_output
from framing.engine.store.database import Database
from tests.support import command, tiny
from tests.support.engine import tiny_study, work_in_this_process


def is_protected(db, path, **options):
    try:
        check_output(db, Path(path), **options)
    except InputError as error:
        assert "left as it is" in error.text
        return True
    return False


@pytest.fixture
def launch(monkeypatch, tiny_model):
    work_in_this_process(monkeypatch)

    def launch(db, data, **settings):
        control.launch(db, plan_study(tiny_study(str(data), tiny_model, arms="untrained", settings=settings)))

    return launch


def test_no_output_replaces_an_input(db, tmp_path, tiny_model, launch):
    folder, rows = tmp_path / "corpus", tiny.invent_rows()
    folder.mkdir()
    part, extra = tiny.write_rows(folder / "all.tsv", rows), tiny.write_rows(tmp_path / "extra.tsv", rows[:3])
    new = tiny.write_rows(tmp_path / "new.tsv", rows[3:6])
    launch(db, folder, extra_data=extra)
    (tmp_path / "link.csv").symlink_to(extra)
    os.link(extra, tmp_path / "hard.csv")
    own = [db.path, f"{db.path}-wal", db.folder.root / "engine.lock"]
    for path in (part, extra, "link.csv", "hard.csv", Path(tiny_model, "config.json"), *own):
        assert is_protected(db, tmp_path / path), path
    for words in (["table", "compare", "-o", part], ["report", "-o", part], ["predict", 1, "--data", new, "-o", new]):
        assert "left as it is" in command.run(db, *words, status=2)[1]
    (folder / "results.html").write_text("an earlier output")
    launch(db, folder)  # as when a script runs for the second time
    assert not is_protected(db, folder / "results.html")


@pytest.mark.parametrize("stored_by", [pytest.param("today", marks=pytest.mark.slow), "an earlier release"])
def test_a_corpus_is_still_protected_after_its_project_has_moved(stored_by, tmp_path, launch):
    (tmp_path / "project" / "results").mkdir(parents=True)
    with closing(Database(tmp_path / "project" / "results" / "runs.db")) as db:
        launch(db, tiny.write_rows(tmp_path / "project" / "corpus.tsv", tiny.invent_rows()))
        if stored_by == "an earlier release":
            with db.writing():
                db.update("studies", 1, inputs=None)
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    db, corpus = Database(moved / "results" / "runs.db"), moved / "corpus.tsv"
    content = corpus.read_bytes()

    assert "input of study 1" in command.run(db, "table", "scores", "-o", "corpus.tsv", cwd=moved, status=2)[1]

    assert corpus.read_bytes() == content
    if stored_by == "today":
        for _ in range(2):  # a script overwrites its own earlier output
            command.run(db, "table", "scores", "-o", "scores.csv", cwd=moved)
        assert is_protected(db, shutil.copy(corpus, tmp_path / "renamed.txt"))
    corpus.write_bytes(content + b"an edit")
    assert is_protected(db, corpus)


def test_a_corpus_outside_the_project_is_protected_after_an_edit_and_a_move(tmp_path, launch):
    corpus = tiny.write_rows(tmp_path / "corpus.tsv", tiny.invent_rows())
    for folder in ("project", "deeper"):
        (tmp_path / folder).mkdir()
    with closing(Database(tmp_path / "project" / "runs.db")) as db:
        launch(db, corpus)
    moved = (tmp_path / "project").rename(tmp_path / "deeper" / "project")
    tiny.write_rows(Path(corpus), tiny.invent_rows(seed=1))
    assert is_protected(Database(moved / "runs.db"), corpus)


def test_only_a_study_replaces_a_study_file(db, tmp_path):
    for name, text in (("study.toml", "seeds = 3"), ("study.txt", 'name = "x"'), ("mistyped.toml", "seeds = = 3")):
        (tmp_path / name).write_text(text)
        assert is_protected(db, tmp_path / name)
        assert not is_protected(db, tmp_path / name, is_study_file=True)
    for name, text in (("empty.csv", ""), ("table.md", "# A heading"), ("table.csv", "run,score\n1,0.5")):
        (tmp_path / name).write_text(text)
        assert not is_protected(db, tmp_path / name)
