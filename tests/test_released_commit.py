"""The released code, taken from git's history, against today's on the same machine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from framing.engine.store.database import Database
from tests.engine.store.make_released import RELEASED
from tests.support import command, tiny
from tests.support.engine import wait_until_idle

pytestmark = pytest.mark.slow
COMMIT = "7387430"
TABLES = "compare verdict recency convergence position transfer forgetting ranking labels translation pooled scores"
TABLES += " epochs predictions"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The command of the released version, and today's. Each returns its standard output."""
    site = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", "--prefix=framing/", f"--output={site / 'code.tar'}", COMMIT, "tui", "engine", "data"]
    if not shutil.which("git") or subprocess.run(archive, cwd=Path(__file__).parents[1]).returncode:
        pytest.skip(f"needs commit {COMMIT} in git's history")
    subprocess.run(["tar", "xf", "code.tar"], cwd=site, check=True)

    def version(environment):
        def run(folder, *arguments):
            program = [sys.executable, "-P", "-m", "framing.tui.cli", *map(str, arguments)]
            done = subprocess.run(program, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        return run

    return version({"PYTHONPATH": str(site)}), version({})


def computed(folder):
    """What must be the same to the bit, and the losses and probabilities that rounding may move."""
    db = Database(folder / "runs.db")
    wait_until_idle(db)
    exact = (
        "SELECT key, epochs, best_epoch, examples FROM stages ORDER BY key",
        "SELECT stage, epoch, language, train_loss FROM epochs ORDER BY 1, 2, 3",
        # An epoch's threshold is now tuned on all languages. The release did that only where all of them trained.
        "SELECT val_f1 FROM epochs JOIN stages ON key = stage WHERE label = 'shuffled' ORDER BY stage, epoch, language",
        "SELECT val_loss FROM epochs JOIN stages ON key = stage WHERE label = language ORDER BY stage, epoch",
    )
    losses = db.column("SELECT val_loss FROM epochs ORDER BY stage, epoch, language")
    stored = db.column("SELECT probabilities FROM predictions ORDER BY stage, texts")
    weights = {key: load_file(db.folder.weights(key)) for key in db.folder.weight_sizes()}
    return (
        [db.execute(query).fetchall() for query in exact],
        [*losses, *np.frombuffer(b"".join(stored), "<f4")],
        weights,
    )


def assert_same(released, today):
    (exact, rounded, weights), (our_exact, our_rounded, our_weights) = computed(released), computed(today)
    assert exact == our_exact
    assert np.abs(np.subtract(rounded, our_rounded)).max() <= 1e-6
    shared = weights.keys() & our_weights.keys()
    assert shared
    for key in shared:
        np.testing.assert_equal(our_weights[key], weights[key])


def assert_same_table(name, old, new):
    """Today's rows may have further fields. The exceptions below are the changes that CHANGELOG.md lists."""
    if name == "transfer":
        new = [row for row in new if row["name"] != "zero-shot transfer"]
    if name == "forgetting":  # backward transfer now comes first
        old, new = (sorted(rows, key=lambda row: (row["order"], row["name"])) for rows in (old, new))
    compared = 0
    for was, now in zip(old, new, strict=True):
        assert was.keys() <= now.keys(), name
        fields = set(was)
        if name == "verdict":
            assert was["contrast"] == now["contrast"]
            if now["collapsed"] or was["contrast"] == "orders":  # collapsed runs are left out; that test was wrong
                continue
            fields -= {"low", "high", "sentence"}  # an interval is now corrected as its p-value is
        assert {key: now[key] for key in fields} == pytest.approx({key: was[key] for key in fields}, abs=1e-12), name
        compared += 1
    assert compared or not old, name


def test_a_stopped_study_resumes_to_the_same_bits(versions, tmp_path):
    folders = [shutil.copytree(RELEASED / "format-1", tmp_path / name) for name in ("released", "today")]
    for run, folder in zip(versions, folders, strict=True):
        run(folder, "resume", "--study", 3)
    assert_same(*folders)


def test_what_it_trained_gives_the_same_tables_and_is_not_trained_again(versions, tmp_path, tiny_model):
    released, today = versions
    data = tiny.write_rows(tmp_path / "frames.tsv", tiny.invent_rows(multi_label=True))
    arms = "shuffled,ordered,shuffled-then-target,shuffled-shards,single,untrained"
    flags = command.tiny_flags(data, tiny_model, mlm_epochs=1, trainable_layers=2, replay=0.2)
    study = ["run", *flags, "--order=fr,en,de", "--order=de,fr,en", f"--arms={arms}", "--seeds=3"]
    for run, name in ((released, "released"), (today, "today")):
        (tmp_path / name).mkdir()
        run(tmp_path / name, *study)
    folder = tmp_path / "released"
    listings = [["runs", "--json"], ["data", data, "--json"], [*study, "--dry-run", "--json"], ["doctor", "--json"]]
    tables = [["table", name, "--format=json"] for name in TABLES.split()]
    before = [json.loads(released(folder, *arguments)) for arguments in (*listings, *tables)]
    assert_same(folder, tmp_path / "today")
    for arguments, old in zip((*listings, *tables), before, strict=True):
        new = json.loads(today(folder, *arguments))
        if arguments in tables:
            assert_same_table(arguments[1], old, new)
        elif isinstance(old, list):
            assert all(was.keys() <= now.keys() for was, now in zip(old, new, strict=True)), arguments
        else:
            assert old.keys() <= new.keys(), arguments
    cost = json.loads(today(folder, *study, "--dry-run", "--json"))
    assert cost["stages_to_reuse"] == cost["stages"] > 0


def test_every_command_and_flag_is_still_there(versions, tmp_path):
    released, _ = versions
    names = re.findall(r"^  (\w+)  ", released(tmp_path, "--help").partition("Commands:")[2], re.MULTILINE)
    assert len(names) == 13
    for arguments in (["--help"], *([name, "--help"] for name in names)):
        old, new = ({*re.findall(r" (--?[a-z][\w-]*)", run(tmp_path, *arguments))} for run in versions)
        assert old <= new, arguments
