"""Studies on a real Ray cluster of a head and two nodes, which share no files with the engine."""

import importlib.util
import json
import re
import shutil
import sys
from collections import Counter
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services.status import engine_status
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.settings import make_settings
from framing.engine.workers.pool import open_pool
from framing.engine.workers.ray.resources import need_of
from tests.support import tiny
from tests.support.cluster import sandbox, why_no_sandbox
from tests.support.engine import outcome, tiny_study, train, wait_for, wait_until_idle

LONG = {"max_epochs": 40, "patience": 0}


@pytest.fixture(scope="module")
def site(tmp_path_factory, tiny_model):
    reason = why_no_sandbox() if importlib.util.find_spec("ray") else "the extra [ray] is not installed"
    if reason:
        pytest.skip(reason)
    hidden, scratch = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("nodes")
    model = str(shutil.copytree(tiny_model, hidden / "model"))
    with sandbox(hidden, scratch) as (user, nodes):
        yield SimpleNamespace(user=user, nodes=nodes, hidden=hidden, scratch=scratch, model=model, address=None)


@pytest.fixture
def cluster(site):
    if site.address is None:
        site.address, variables = site.nodes.start()
        site.user.set_variables(**variables)
    while site.nodes.count() < 2:
        site.nodes.add(num_cpus=1)
    return site


@pytest.fixture
def db(site, request):
    with closing(Database(site.hidden / f"{request.node.name}.db")) as database:
        yield database
        site.user.control("kill_engine", database.path)
        print(database.folder.log.read_text())


@pytest.fixture(scope="module")
def long_study(site, single_label_file, tmp_path_factory):
    """Two stages that are long enough to be disturbed, and their outcome with one worker on this machine."""
    study = tiny_study(single_label_file, site.model, settings=LONG, arms=["ordered"], orders=["en,fr"])
    return study, alone(study, tmp_path_factory.mktemp("alone"))


def alone(study, folder):
    with closing(Database(folder / "alone.db")) as db:
        return [outcome(db, run) for run in train(db, study)]


def launch(site, db, study, address=None):
    plan = plan_study(study.overridden({"cluster": address or site.address}))
    return site.user.control("launch", db.path, plan)


def finish(db, study_id):
    wait_until_idle(db)
    runs = reads.runs(db, study_id)
    assert [(run.status, run.error) for run in runs] == [("done", "")] * len(runs)
    assert "was lost" in notices(db) or not db.value("SELECT sum(rebuilds) FROM stages")
    return [outcome(db, run) for run in runs]


def refusal(db, study_id):
    wait_until_idle(db)
    ((status, error),) = {(run.status, run.error) for run in reads.runs(db, study_id)}
    assert status == "failed"
    return error


def notices(db):
    return "\n".join(notice.text for notice in reads.notices(db))


def wait_until_training(db, stage):
    """Until its first epochs have streamed back."""

    def reached():
        state = engine_status(db)
        assert state.state == "working", state
        return len({record.epoch for record in reads.epochs(db, [stage])[stage]}) >= 2

    wait_for(reached)


def owner(scratch_file):
    """The worker's process id, within the sandbox."""
    return int(re.search(r"framing-tui-worker@.*@(\d+)-", str(scratch_file))[1])


def checkpointed_epochs(db, stage):
    """From its header, in one opening, as the next checkpoint may replace it at any moment."""
    if not db.folder.checkpoint(stage).exists():
        return 0
    with db.folder.checkpoint(stage).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return json.loads(header["__metadata__"]["facts"])["position"]["epochs"]


def build_translator(folder):
    import torch
    import transformers

    tokenizer = tiny.build_tokenizer()
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "initializer_factor": 5.0}
    ends = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    torch.manual_seed(0)
    config = transformers.T5Config(vocab_size=len(tokenizer), **shape, **ends)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.slow
def test_an_unreachable_address_is_named(site, db, single_label_file):
    address = site.user.closed_address()
    error = refusal(db, launch(site, db, tiny_study(single_label_file, site.model), address))
    assert f"{address} cannot be reached (Connection refused)" in error


@pytest.mark.slow
def test_two_nodes_give_the_predictions_of_one_worker(cluster, db, single_label_file, tmp_path):
    translator = build_translator(cluster.hidden / "translator")
    settings = {"max_epochs": 2, "mlm_epochs": 1, "translate_to": "en", "translator": translator}
    study = tiny_study(single_label_file, cluster.model, settings=settings, arms=["ordered"], orders=["all"])
    assert cluster.nodes.listing(cluster.hidden) == []
    study_id, held, pids = launch(cluster, db, study), Counter(), set()

    def idle():
        for folder in cluster.scratch.glob("framing-tui-worker*"):
            with suppress(FileNotFoundError):
                held[folder] = max(held[folder], len(list(folder.glob("weights/*.safetensors"))))
        pids.update(run.pid for run in reads.runs(db, study_id) if run.status == "running")
        return engine_status(db).state == "idle"

    wait_for(idle)
    assert finish(db, study_id) == alone(study, tmp_path)
    assert pids == {None}
    assert len(held) == 2
    assert set(held.values()) <= {1, 2, 3}, "of 16 stages' weights: a base, a parent and its own"
    assert not list(cluster.scratch.glob("framing-tui-worker*"))
    assert {path[-1].key for path in reads.paths(db, range(1, 7)).values()} <= db.folder.weight_sizes().keys()
    (here,), (there,) = db.folder.translations.glob("*.jsonl"), tmp_path.glob("*/translations/*.jsonl")
    assert set(here.read_text().strip().splitlines()) == set(there.read_text().strip().splitlines())


@pytest.mark.slow
@pytest.mark.long
def test_a_stop_brings_its_checkpoint_home_and_resumes(cluster, db, long_study):
    study, expected = long_study
    study_id = launch(cluster, db, study.overridden({"checkpoint_seconds": 1e6}))
    stage = reads.paths(db, [1])[1][0].key
    wait_until_training(db, stage)
    cluster.user.control("stop_study", db.path, study_id)
    wait_until_idle(db)
    assert [run.status for run in reads.runs(db, study_id)] == ["stopped"]
    assert db.folder.checkpoint(stage).exists()
    before = reads.epochs(db, [stage])[stage]

    cluster.user.control("resume", db.path, study_id)
    assert finish(db, study_id) == expected
    assert reads.epochs(db, [stage])[stage][: len(before)] == before, "equal clocks: those were not trained again"
    assert not db.folder.checkpoint_sizes()


@pytest.mark.slow
@pytest.mark.long
def test_a_node_killed_in_mid_stage_changes_nothing(cluster, db, long_study):
    study, expected = long_study
    study_id = launch(cluster, db, study.overridden({"checkpoint_seconds": 0}))
    stage = reads.paths(db, [1])[1][1].key
    wait_until_training(db, stage)
    first_epoch = reads.epochs(db, [stage])[stage][0]
    wait_for(lambda: checkpointed_epochs(db, stage) >= 1)
    (copy,) = cluster.scratch.glob(f"*/checkpoints/{stage}.safetensors")
    cluster.nodes.kill_node_of(owner(copy))

    assert finish(db, study_id) == expected
    assert notices(db).count("was lost. Stage fr goes on") == 1
    assert reads.epochs(db, [stage])[stage][0] == first_epoch, "an equal clock: it went on from a checkpoint"


@pytest.mark.slow
def test_a_stage_that_loses_every_worker_is_not_tried_for_ever(cluster, db, single_label_file):
    def holders():
        with suppress(FileNotFoundError):
            return {owner(path) for path in cluster.scratch.glob("*/models")} - dead

    dead = set()
    dead |= holders()
    study_id = launch(cluster, db, tiny_study(single_label_file, cluster.model, settings=LONG, arms=["shuffled"]))
    for _ in range(3):
        (pid,) = wait_for(holders)
        cluster.nodes.kill_worker(pid)
        dead.add(pid)
    wait_until_idle(db)
    (run,) = reads.runs(db, study_id)
    assert run.status == "interrupted"
    assert "lost its worker 3 times" in run.error


@pytest.mark.slow
def test_other_versions_of_ray_and_python_are_named(cluster, db, single_label_file):
    real = cluster.nodes.claim(ray_version="2.0.1", python_version="3.9.2")
    try:
        error = refusal(db, launch(cluster, db, tiny_study(single_label_file, cluster.model)))
    finally:
        cluster.nodes.claim(**real)
    ours = f"Ray {real['ray_version']} and Python {real['python_version']}"
    assert f"runs Ray 2.0.1 and Python 3.9.2, and this machine {ours}." in error


@pytest.mark.slow
def test_another_version_of_framing_tui_is_named(cluster, db, single_label_file):
    installed = cluster.hidden / "newer" / "framing_tui-99.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: framing-tui\nVersion: 99.0\n")
    cluster.user.set_variables(PYTHONPATH=str(installed.parent))
    try:
        error = refusal(db, launch(cluster, db, tiny_study(single_label_file, cluster.model)))
    finally:
        shutil.rmtree(installed)
    assert "this machine has 99.0" in error
    assert "Install the same framing-tui on every node" in error


@pytest.mark.slow
def test_the_engine_waits_for_room_and_outlives_the_cluster(cluster, db, single_label_file):
    study_id = launch(cluster, db, tiny_study(single_label_file, cluster.model, settings={"device": "cuda"}))
    wait_for(lambda: "Waiting for a node of the cluster with a GPU free" in notices(db))
    beat = reads.engine(db).heartbeat
    wait_for(lambda: reads.engine(db).heartbeat > beat)
    assert {run.status for run in reads.runs(db, study_id)} == {"queued"}

    cluster.nodes.kill_all()
    address, cluster.address = cluster.address, None
    wait_until_idle(db)
    ((status, error),) = {(run.status, run.error) for run in reads.runs(db, study_id)}
    assert status == "interrupted"
    assert f"The Ray cluster at {address} was lost" in error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"cluster": address}, "Give the head's HOST:PORT") for address in ("local", "ray://localhost:1", "a:b")),
        ({"cluster": "auto", "device": "cuda:1"}, "Ray chooses the devices"),
        ({"cluster": "auto"}, r"with its extra \[ray\]"),
    ],
)
def test_what_cannot_work_is_refused_before_ray_starts(settings, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=message):
        open_pool([make_settings(settings)], None)


NODES = [{"memory": 1e9}, {"CPU": 32, "GPU": 4}, {"CPU": 12, "GPU": 2}, {"CPU": 8}]


@pytest.mark.parametrize(
    ("settings", "nodes", "threads", "gpus", "cpus", "room"),
    [
        ({}, NODES, 6, 1, 0, 6),
        ({"workers": 3}, NODES, 2, 0.3333, 0, 18),
        ({"workers": 6, "threads": 4}, NODES, 4, 0.1666, 0, 36),
        ({"device": "cpu", "threads": 10}, NODES, 10, 0, 10, 4),
        ({"workers": 2}, [{"CPU": 8}, {"CPU": 16}], 4, 0, 4, 6),
    ],
)
def test_a_worker_asks_for_its_share(settings, nodes, threads, gpus, cpus, room):
    need = need_of(make_settings(settings), nodes)
    assert (need.threads, need.resources, need.room(nodes)) == (threads, {"num_gpus": gpus, "num_cpus": cpus}, room)


def test_a_study_that_names_the_gpu_never_takes_cpus():
    assert need_of(make_settings({"device": "cuda"}), [{"CPU": 64}]) is None
