"""Seeds such as 5..20 train until the question is decided."""

import os
import signal
from contextlib import suppress

import numpy as np
import pytest

from framing.data.errors import InputError
from framing.data.hashing import derive_seed
from framing.engine.planning import rounds
from framing.engine.planning.forecast import forecast
from framing.engine.services.cloning import as_study
from framing.engine.services.draft import Draft
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.study.definition import Study, parse_study
from tests.engine.results.reference import row
from tests.support import command
from tests.support.engine import wait_for, wait_until_idle
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plant_what_follows

CORPUS = invented_corpus(("en", "fr"), (), test=300)


def with_gain(gain, luck=0.5):
    """Ordered runs are `gain` more skilful, and by turns lucky and unlucky."""
    return lambda block: noisy(block, 2 + (len(block.path) > 1) * (gain + luck * (-1) ** block.setup.seed))


def train(db, probabilities, corpus=CORPUS, **fields):
    study_id = plant(db, make_plan(corpus, **fields), probabilities=probabilities, epochs=1)
    plant_what_follows(db, study_id, probabilities=probabilities, epochs=1)
    return row(build_table(db, "verdict"), contrast="ordered-shuffled"), reads.notices(db)[-1].text


def test_a_clear_effect_ends_it_at_the_first_look(db):
    found, notice = train(db, with_gain(2, luck=0), seeds="5..20")
    assert (found["verdict"], found["seeds"], found["looks"]) == ("better", 5, 1)
    assert notice.endswith("after seed 4: its question is decided.")


def test_a_smaller_one_takes_more_seeds_and_stops_at_the_first_that_decides(db):
    found, _ = train(db, with_gain(0.65), seeds="5..20")
    assert found["verdict"] == "better" and 5 < found["seeds"] < 20 and found["looks"] > 1
    one_fewer = [run.id for run in reads.runs(db) if run.seed < found["seeds"] - 1]
    assert build_table(db, "verdict", run_ids=one_fewer).rows[0]["verdict"] == "inconclusive"
    assert as_study(db, 1, None).typed_seeds == "5..20"


def test_without_an_effect_it_ends_at_the_cap_or_within_the_margin(db):
    found, notice = train(db, with_gain(0), seeds="3..6", first_seed=2)
    assert (found["verdict"], found["seeds"], "undecided" in notice) == ("inconclusive", 6, True)
    found, _ = train(db, with_gain(0, luck=0), seeds="5..20", settings={"margin": 5, "patience": 1})
    assert (found["verdict"], found["seeds"]) == ("no effect larger than 5 points", 5)


@pytest.mark.parametrize("seeds", ["5..20", "3..20"])
def test_a_test_set_that_is_too_small_ends_it_but_not_before_five_seeds(db, seeds):
    def same_in_every_seed(block):
        own = np.random.default_rng(derive_seed(len(block.path), block.language))
        return noisy(block._replace(random=own), 2)

    found, notice = train(db, same_in_every_seed, invented_corpus(test=12), seeds=seeds)
    assert (found["verdict"], found["seeds"], "probably too small" in notice) == ("inconclusive", 5, True)


def test_add_seeds_takes_a_range(db):
    plant(db, make_plan(CORPUS, seeds=3), probabilities=with_gain(0))
    with db.writing():
        assert rounds.add_seeds(db, 1, 1, most=3) == range(3, 4)
    plant_what_follows(db, 1, probabilities=with_gain(0))
    assert {run.seed for run in reads.runs(db)} == set(range(6))


@pytest.mark.parametrize("fields", [{"orders": ["search"]}, {"sweep": {"parent_average": [0, 0.5]}}], ids=str)
def test_after_a_search_or_a_sweep_the_range_is_for_the_confirming_seeds(fields, db):
    plant(db, make_plan(CORPUS, seeds="3..5", **fields), probabilities=with_gain(0))
    plant_what_follows(db, 1, probabilities=with_gain(0))
    assert [run.seed for run in reads.runs(db) if run.seed >= 3] == [seed for seed in range(3, 8) for _ in "ab"]


def test_flags_files_and_design_say_the_same(db, tiny_model):
    study = Study().overridden({}, seeds="5..20")
    draft = Draft(Study())
    draft.set_seeds(" 5 .. 20")
    assert parse_study('seeds = "5..20"', "file") == parse_study(study.to_toml(), "file") == study
    assert (draft.study().typed_seeds, Draft(study).typed_seeds, study.seeds) == ("5..20", "5..20", 5)
    assert study.overridden({}, seeds=3).typed_seeds == "3"
    assert "up to 20" in forecast(db, make_plan(CORPUS, seeds="5..20", settings={"model": tiny_model})).rounds[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('seeds = "20..5"', "file: Seeds cannot be '20..5'"),
        ('seeds = "5-20"', "a range such as 5..20"),
        ("seeds = 5..20", "needs quotation marks"),
        ('seeds = "2..9"', "needs 3 seeds or more"),
        ('seeds = "5..9"\narms = "single"', "needs the arms shuffled and ordered"),
    ],
)
def test_a_range_that_cannot_be_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_study(text, "file").resolved_systems("demo")


@pytest.mark.slow
def test_the_engine_carries_it_on_through_a_kill_and_a_stop(db, tiny_model, multi_label_file):
    flags = command.tiny_flags(multi_label_file, tiny_model, max_epochs=8, patience=0)
    command.run(db, "run", *flags, "--order=en,fr", "--seeds=3..7", "--detach")
    wait_for(lambda: reads.runs(db)[-1].seed >= 3)
    with suppress(ProcessLookupError):
        os.kill(reads.engine(db).pid, signal.SIGKILL)
    wait_until_idle(db)
    command.run(db, "resume", "--detach")
    command.run(db, "stop")
    wait_until_idle(db)
    assert "stopped" in reads.status_counts(db, 1)
    out, err = command.run(db, "resume")
    seeds = [run.seed for run in reads.runs(db) if run.status == "done"]
    assert seeds == [seed for seed in range(seeds[-1] + 1) for _ in "ab"] and seeds[-1] > 3
    assert f"adds no seed after seed {seeds[-1]}" in err and f"{seeds[-1] + 1} seeds)" in out
