import csv
import io
import json
import os
import re
import sys
from types import SimpleNamespace

import pytest
from rich.cells import cell_len
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.workers import launcher
from framing.tui.cli import main
from tests.support import command, planted, tiny
from tests.support.cards import CUDA_13, install_torch

HOSTILE = '[bold \x1b[31m =cmd() "\\input'


@pytest.fixture
def call(monkeypatch, capsys):
    """The command in this process, where it starts at once."""

    def call(db, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["framing-tui", *map(str, arguments), "--db", str(db.path)])
        with pytest.raises(SystemExit) as ended:
            main()
        captured = capsys.readouterr()
        assert ended.value.code == status, captured.err
        return captured

    return call


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_model, multi_label_file):
    """A database after `run`, started in a folder whose own modules have our folders' names. And run's output."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "engine").mkdir()
    for module in ("data.py", "engine/__init__.py", "torch.py"):
        (folder / module).write_text("raise SystemExit('the user module was imported')")
    flags = command.tiny_flags(multi_label_file, tiny_model, max_epochs=8)
    printed = command.run("runs.db", "run", *flags, "--order", "fr,en", "--name", HOSTILE, cwd=folder)
    return Database(folder / "runs.db"), *printed


def test_run_prints_the_comparison_and_says_where_it_trains(trained):
    _, out, err = trained
    assert all(text in out for text in ("Too few seeds for a verdict", "shuffled", "ordered fr,en"))
    assert f"Training on {tiny.DEVICE}" in err
    assert "preset demo" in err
    assert "\x1b" not in out + err


@pytest.mark.parametrize("arguments", [["table", "verdict"], ["resume"], ["methods"], ["pin", 1], ["fuse", 1, 2]])
def test_a_command_in_the_wrong_folder_leaves_no_database_there(arguments, call, tmp_path):
    assert "does not exist" in call(SimpleNamespace(path=tmp_path / "runs.db"), *arguments, status=2).err
    assert not list(tmp_path.iterdir())


def test_advice_on_a_missing_arm_lists_the_present_ones_too(trained, call):
    assert "`--arms shuffled,ordered,single" in " ".join("".join(call(trained[0], "table", "transfer")).split())


def test_runs_lists_the_promised_fields(trained, call):
    listed = json.loads(call(trained[0], "runs", "--json").out)
    promised = {"id": 2, "study": 1, "arm": "ordered", "order": "fr,en", "seed": 0, "status": "done", "pid": None}
    assert listed[1].items() >= {**promised, "name": "ordered fr,en"}.items()


def test_scores_equal_scikit_learns_on_the_exported_predictions(trained, call):
    def table(name):
        return list(csv.DictReader(io.StringIO(call(trained[0], "table", name, "--format", "csv").out)))

    predictions, scores, binariser = table("predictions"), table("scores"), MultiLabelBinarizer(classes=tiny.LABELS)
    assert len(scores) == 2 * (5 + 4 + 4)
    for score in scores:
        rows = [
            row
            for row in predictions
            if (row["run"], row["split"]) == (score["run"], score["split"])
            and score["language"] in ("all", row["language"])
        ]
        gold, predicted = (
            binariser.fit_transform([filter(None, row[side].split(",")) for row in rows])
            for side in ("gold", "predicted")
        )
        expected = [f1_score(gold, predicted, average=kind, zero_division=0) for kind in ("micro", "macro")]
        found = [float(score[name]) for name in ("micro_f1", "macro_f1", "accuracy")]
        assert found == pytest.approx([*expected, accuracy_score(gold, predicted)])


def test_epochs_count_examples_along_the_run(trained, call, tmp_path):
    call(trained[0], "table", "epochs", "-o", tmp_path / "epochs.json")
    rows = [
        row for row in json.loads((tmp_path / "epochs.json").read_text()) if (row["run"], row["language"]) == (2, "de")
    ]
    assert [row["examples"] for row in rows] == [21 * (count + 1) for count in range(len(rows))]
    assert {row["stage"] for row in rows} == {1, 2}
    assert rows[0].keys() >= {
        "run",
        "arm",
        "stage",
        "epoch",
        "examples",
        "train_loss",
        "language",
        "val_loss",
        "val_f1",
    }


def test_a_dry_run_counts_what_is_reused_and_queues_nothing(trained, call, tiny_model, multi_label_file):
    flags = command.tiny_flags(multi_label_file, tiny_model, max_epochs=8)
    cost = json.loads(
        call(trained[0], "run", *flags, "--order", "fr,en", "--order", "en,fr", "--dry-run", "--json").out
    )
    assert [cost[name] for name in ("runs", "stages", "stages_to_train", "stages_to_rebuild")] == [3, 5, 2, 0]
    assert trained[0].value("SELECT count(*) FROM studies") == 1


@pytest.mark.slow
def test_pruned_weights_are_rebuilt_by_pin_and_then_predict(trained, call, tmp_path):
    db, new = (
        trained[0],
        tiny.write_rows(tmp_path / "new.tsv", [{"text": "=en1 money0 money1"}, {"text": "sport0 unseen1"}]),
    )
    assert "--yes" in call(db, "prune", status=2).err
    call(db, "prune", "--yes")
    assert "were rebuilt" in call(db, "predict", 2, "--data", new).err
    call(db, "prune", "--yes")
    assert call(db, "runs").out.count("weights pruned") == 2
    call(db, "pin", 2)
    assert [run["pruned"] for run in json.loads(call(db, "runs", "--json").out)] == [True, False]
    rows = list(csv.DictReader(io.StringIO(call(db, "predict", 2, "--data", new).out)))
    assert [row["text"] for row in rows] == ["'=en1 money0 money1", "sport0 unseen1"]
    assert all(0 < float(row[f"p_{label}"]) < 1 for row in rows for label in tiny.LABELS)
    assert db.value("SELECT sum(rebuilds) FROM stages") == 4


def test_a_failed_run_exits_with_1_and_its_cause(db, call, tmp_path, single_label_file):
    model = tiny.build_model(tmp_path / "model")
    (tmp_path / "model/model.safetensors").write_bytes(b"not weights")
    printed = call(db, "run", *command.tiny_flags(single_label_file, model), "--json", status=1)
    assert [run["status"] for run in json.loads(printed.out)["runs"]] == ["failed"] * 2
    assert "cannot be loaded" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "pateince=2"], "Did you mean patience"),
        (["run", "--set", "patience"], "KEY=VALUE"),
        (["run", "--preset", "fast"], "Choose from demo"),
        (["run", "--data", "missing.csv"], "missing.csv"),
        (["run", "missing.toml"], "cannot be read"),
        (["run", "--model", "./missing"], "does not exist"),
        (["run", "--order", "en,es"], "no training data in es"),
        (["run", "--seeds", "0"], "1 or more"),
        (["run", "--order", "all", "--seeds", "100"], "100,000 stages"),
        (["run", "--order", "search"], "3 or more"),
        (["run", "--sweep", "device=cpu,cuda"], "operational"),
        (["add-seeds", "2"], "no study yet"),
        (["table", "compare"], "no study yet"),
        (["table", "compare", "--format", "xls"], "Unknown format"),
        (["stop", "--study", "7"], "no study 7"),
        (["predict", "3", "--data", "demo"], "no run 3"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message, db, call):
    printed = call(db, *arguments, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


def test_a_model_that_cannot_be_downloaded_is_named(db, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    _, err = command.run(db, "run", "--model", "nobody/nothing", status=2)
    assert "nobody/nothing is no local folder and cannot be downloaded" in err


def test_data_describes_the_demo(db, call):
    described = json.loads(call(db, "data", "demo", "--json").out)
    assert (described["task"], len(described["labels"]), described["counts"]["ka"]) == ("multi-label", 14, {"test": 28})
    assert "model-written" in described["notice"]


def test_wide_characters_keep_the_columns_of_data_aligned(call, db, tmp_path):
    names = {"health": "健康と医療", "money": "money", "sport": "体育"}
    rows = [{**row, "labels": names[row["labels"]]} for row in tiny.invent_rows()]
    lines = call(db, "data", tiny.write_rows(tmp_path / "wide.tsv", rows), "--set=model=./none").out.splitlines()
    starts = [cell_len(line.partition("█")[0]) for line in lines if "█" * 10 in line]
    assert starts == [len("..........  30  ")] * 3


@pytest.mark.parametrize(("answer", "flags", "launched"), [("n", [], 0), ("y", [], 1), ("n", ["--yes"], 1)])
def test_at_a_terminal_it_asks_before_the_cpu_stands_in_for_a_card(
    answer, flags, launched, call, db, cards, tiny_model, single_label_file, monkeypatch
):
    install_torch(monkeypatch, CUDA_13._replace(cuda=None))
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{answer}\n"))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    study = ["run", *command.tiny_flags(single_label_file, tiny_model, device="auto"), "--detach"]
    assert "CPU-only" in call(db, *study, "--dry-run").err
    assert "+cu130" in call(db, *study, *flags, status=1 - launched).err
    assert len(reads.studies(db)) == launched


def test_flags_without_effect_are_named(trained, call):
    assert "A baseline has no effect" in call(trained[0], "table", "verdict", "--baseline", 1).err
    assert "--metric" in call(trained[0], "table", "compare", "--metric=accuracy", "--metric=macro_f1").err


def test_a_latin_1_terminal_loses_nothing(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(labels=("é", "日本")), seeds=2))
    latin = {"env": {**os.environ, "PYTHONIOENCODING": "latin-1"}, "encoding": "latin-1"}
    text, whole = command.run(db, "table", "compare", **latin)[0], command.run(db, "table", "compare")[0]
    assert re.findall(r"-?[\d.]+", text) == re.findall(r"-?[\d.]+", whole.replace("−", "-"))
    assert "\\u65e5\\u672c" in command.run(db, "table", "labels", **latin)[0]
    assert "日本" in command.run(db, "table", "labels", "--format", "csv", **latin)[0].encode("latin-1").decode()


def test_help_shows_no_python_type(db):
    assert "<" not in command.run(db, "predict", "--help")[0]
