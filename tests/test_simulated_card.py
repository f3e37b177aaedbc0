"""Whole studies from the command line, offline, on the simulated card."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from framing.engine.results.notes import precisions
from framing.engine.store import reads
from framing.engine.store.database import Database
from tests.support import command
from tests.support.engine import outcome, training_worker, wait_until_idle

pytestmark = pytest.mark.slow
CARD = Path(__file__).parent / "support" / "simulated_card"


def on_card(**variables):
    path = os.pathsep.join(filter(None, [str(CARD), os.environ.get("PYTHONPATH")]))
    return {"env": {**os.environ, "PYTHONPATH": path, "HF_HUB_OFFLINE": "1", **variables}}


@pytest.mark.parametrize(("capability", "precision"), [("8.0", "bf16"), ("7.0", "fp16")])
def test_a_study_is_stopped_resumed_and_rebuilt(capability, precision, db, tiny_model, multi_label_file):
    card = on_card(SIMULATED_CAPABILITY=capability)
    flags = command.tiny_flags(multi_label_file, tiny_model, device="auto", precision="auto", patience=0, max_epochs=12)
    command.run(db, "run", *flags, "--order=en,fr", "--detach", **card)
    training_worker(db)
    command.run(db, "stop", **card)
    wait_until_idle(db)
    assert "stopped" in reads.status_counts(db, 1)
    assert db.folder.checkpoint_sizes()

    command.run(db, "resume", **card)
    wait_until_idle(db)
    trained = [outcome(db, run) for run in reads.runs(db)]
    # The rebuilds are never stopped, so they also show that the stop changed nothing.
    command.run(db, "prune", "--yes", **card)
    command.run(db, "pin", 1, 2, **card)
    wait_until_idle(db)
    stages = [stage for path in reads.paths(db, [1, 2]).values() for stage in path]
    assert [(stage.rebuilds, stage.drift) for stage in stages] == [(1, None)] * 3
    assert {stage.environment["device"] for stage in stages} == {"cuda:0 Simulated card"}
    assert precisions(stages) == [precision]
    assert [outcome(db, run) for run in reads.runs(db)] == trained
    rows = json.loads(command.run(db, "table", "compare", "--format=json", **card)[0])
    assert rows[0]["mean"] > rows[-1]["mean"]  # shuffled beats the constant prediction


def test_a_tensor_that_is_left_on_the_host_fails_the_study(db, tiny_model, multi_label_file):
    flags = command.tiny_flags(multi_label_file, tiny_model, device="auto", precision="auto")
    command.run(db, "run", *flags, "--arms=shuffled", status=1, **on_card(SIMULATED_FAULT="tensor-on-host"))
    assert "Expected all tensors to be on the same device" in reads.runs(db)[0].error


def test_a_step_on_a_card_never_waits_and_never_scatters():
    counting = [sys.executable, "-m", "benchmarks.step_counts", "--json"]
    counts = json.loads(subprocess.run(counting, cwd=CARD.parents[2], capture_output=True, check=True).stdout)
    assert (counts["index_add calls"], counts["waits for the card"]) == (0, 0)
    assert 0 < counts["casts"] < 150


@pytest.mark.long
@pytest.mark.real_data
def test_minilm_scores_on_the_card_as_on_the_cpu(real_data, tmp_path):
    study = ["run", "--data", real_data / "sib200" / "topics.tsv", "--preset=demo", "--arms=shuffled", "--seeds=3"]
    study += ["--set=languages=en,de", "--set=max_per_language=100", "--set=max_epochs=6", "--set=watch=current"]
    rows = []
    for name, options in (("cpu", {}), ("card", on_card())):  # the first one downloads the model
        db = Database(tmp_path / f"{name}.db")
        command.run(db, *study, "--set=score_training=false", f"--set=device={'auto' if options else 'cpu'}", **options)
        rows.append(command.run_json(db, "table", "compare", "--format=json")[0])
        print(name, rows[-1]["mean"], rows[-1]["mean_sd"])
    cpu, card = rows
    assert cpu["mean"] > 0.7
    assert abs(cpu["mean"] - card["mean"]) <= 2 * max(cpu["mean_sd"], card["mean_sd"])
