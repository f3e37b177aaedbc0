"""Files between the engine's folder and a worker's, with the worker called directly in place of through Ray."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.hub.models import revision_of
from framing.engine.jobs.messages import Job, Reporter, Stopped
from framing.engine.planning.planner import plan_study
from framing.engine.store.folder import Folder
from framing.engine.study.rows import Supplement
from framing.engine.workers.ray import files, worker
from tests.support.engine import tiny_study

CHUNK = 4096
QUIET = Reporter(lambda event: None)


class Link:
    def __init__(self, root):
        self.worker, self.here, self.sent = worker.RayWorker(), Folder(root), set()
        self.there = Folder(Path(self.worker.greet("cpu", 1)["scratch"]))
        self.files = files.Files(self.here, str(self.there.root), self.call)

    def call(self, method, *arguments):
        if method == "append":
            self.sent.add(Path(arguments[0]).stem)
        return getattr(self.worker, method)(*arguments)

    def send(self, job):
        self.sent.clear()
        return self.files.send(job, QUIET)


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for module in (files, worker):
        monkeypatch.setattr(module, "CHUNK_BYTES", CHUNK)
    return Link(tmp_path / "engine")


@pytest.fixture(scope="module")
def jobs(single_label_file, tiny_model):
    (run,) = plan_study(tiny_study(single_label_file, tiny_model, arms=["ordered"], orders=["en,fr,de"])).runs
    return [Job(stage, True, run.setup, run.setup.settings, b"", Supplement().to_bytes()) for stage in run.path]


def put(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = os.urandom(size)
    path.write_bytes(content)
    return content


@pytest.mark.parametrize("size", [0, CHUNK - 1, CHUNK, 2 * CHUNK + 1])
def test_files_arrive_whole_both_ways(link, jobs, size):
    parent, key = jobs[1].stage.parent, jobs[1].stage.key
    weights, checkpoint = put(link.here.weights(parent), size), put(link.here.checkpoint(key), size)
    sent = link.send(jobs[1])
    assert (link.there.weights(parent).read_bytes(), link.there.checkpoint(key).read_bytes()) == (weights, checkpoint)
    assert Path(sent.settings.model).is_relative_to(link.there.root)
    assert revision_of(sent.settings.model) == sent.setup.revision

    outgoing = Folder(link.there.root / worker.OUTGOING)
    trained = put(outgoing.weights(key), size)
    link.send(jobs[0])  # a later job leaves it there
    list(link.files.fetch(link.here.weights(key), worker.OUTGOING))
    assert (link.here.weights(key).read_bytes(), outgoing.weight_sizes()) == (trained, {})


def test_a_worker_is_sent_only_what_it_lacks_and_keeps_no_more(link, jobs):
    first, second = jobs[0].stage.key, jobs[1].stage.key
    put(link.here.weights(first), 10)
    link.send(jobs[1])
    link.send(jobs[1])
    assert (link.sent, list(link.there.weight_sizes())) == (set(), [first])

    put(link.here.weights(second), 10)
    link.send(replace(jobs[2], held=frozenset([second])))
    assert (link.sent, link.there.weight_sizes()) == (set(), {})
    link.send(jobs[2])

    rebuilt = put(link.here.weights(second), 11)
    link.send(jobs[2])
    assert (link.sent, link.there.weights(second).read_bytes()) == ({second}, rebuilt)


def test_a_copy_cut_short_by_a_stop_is_sent_again(link, jobs):
    parent = jobs[1].stage.parent
    weights = put(link.here.weights(parent), 3 * CHUNK)
    with pytest.raises(Stopped):
        link.files.send(jobs[1], Reporter(lambda event: None, lambda: bool(link.sent)))
    assert link.there.weight_sizes() == {parent: CHUNK}
    link.send(jobs[1])
    assert link.there.weights(parent).read_bytes() == weights


def test_a_checkpoint_is_never_half_of_one_and_half_of_another(link):
    here, there = link.here.checkpoint("key"), link.there.checkpoint("key")
    older = put(there, 3 * CHUNK)
    arriving = link.files.fetch(here)
    next(arriving)
    put(there.with_name("newer"), 3 * CHUNK)
    there.with_name("newer").replace(there)
    list(arriving)
    assert here.read_bytes() == older

    abandoned = link.files.fetch(here)
    next(abandoned)
    abandoned.close()
    assert (list(here.parent.iterdir()), here.read_bytes()) == ([here], older)


def test_a_model_changed_since_the_launch_is_not_sent(link, jobs, tmp_path):
    changed = shutil.copytree(jobs[0].settings.model, tmp_path / "changed")
    put(changed / "model.safetensors", 10)
    with pytest.raises(InputError, match="has changed or gone"):
        link.send(replace(jobs[0], settings=jobs[0].settings.model_copy(update={"model": str(changed)})))


def test_a_new_worker_clears_what_killed_ones_left(link, tmp_path):
    with subprocess.Popen(["true"]) as dead:
        pass
    left = link.there.root.with_name(link.there.root.name.replace(f"@{os.getpid()}-", f"@{dead.pid}-"))
    put(left / "weights" / "old.safetensors", 10)
    Link(tmp_path / "engine")
    assert (left.exists(), link.there.root.exists()) == (False, True)


def test_a_restarted_worker_takes_nothing_meant_for_the_last(jobs):
    with pytest.raises(worker.Restarted):
        worker.RayWorker().begin(jobs[0])
