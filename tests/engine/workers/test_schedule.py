"""The schedule, played out on random trees with workers that finish in random order."""

from itertools import permutations
from random import Random
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scaling import simulate
from framing.engine.planning.backlog import Demand
from framing.engine.workers.schedule import Schedule

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


class Stage(NamedTuple):
    key: str
    parent: str | None
    base: str | None


def path_of(steps):
    """A letter a step. M is a masked-language-model stage, and comes first."""
    base = "M" if steps[0] == "M" else None
    return [Stage(steps[: n + 1], steps[:n] or None, base if n else None) for n in range(len(steps))]


def demands_of(*routes):
    return [Demand(run, "scope", path_of(steps)) for run, steps in enumerate(routes)]


class World:
    """What the engine keeps. Weights go the moment that neither the schedule nor a pinned run wants them."""

    def __init__(self, demands, trained=(), scored=(), on_disk=()):
        self.demands, self.trained, self.scored, self.disk = demands, set(trained), set(scored), set(on_disk)
        self.stages = {stage.key: stage for demand in demands for stage in demand.path}
        self.pinned = {key for d in demands if d.keep_weights for key in (d.path[-1].key, d.path[-1].base) if key}
        self.done, self.started, self.trainings, self.most_held = [], [], [], 0

    def play(self, workers, random, rereading=False):
        """`rereading` makes a new schedule now and then, as the engine does whenever the queue changes."""
        schedule, jobs, last, lane = self.read(), {}, {}, None
        while jobs or schedule.tasks:
            if not jobs:
                assert schedule.peek(), "tasks are left, and none can start"
                lane = schedule.peek().demand.lane
            idle = {name: last.get(name) for name in map(str, range(workers)) if name not in jobs}
            for name, task in schedule.assign(idle, lane, {task.key for task in jobs.values()}).items():
                assert task.key not in {other.key for other in jobs.values()}
                assert task.demand.lane == lane
                assert self.loads(task) <= self.disk & self.trained
                self.started.append((task.key, task.scope))
                jobs[name] = task
            if rereading and random.random() < 0.3:
                schedule = self.read()
            name = random.choice(sorted(jobs))
            task = jobs.pop(name)
            last[name] = task.key
            self.finish(schedule, task)
            self.disk &= schedule.needed() | self.pinned | {key for job in jobs.values() for key in self.loads(job)}
        return self

    def read(self):
        schedule = Schedule([d for d in self.demands if d.run not in self.done], self.trained & self.disk, self.scored)
        self.done += schedule.satisfied
        return schedule

    def loads(self, task):
        stage = self.stages[task.key]
        return {stage.base, stage.parent if task.train else stage.key} - {None}

    def finish(self, schedule, task):
        self.trainings += [task.key] * task.train
        self.trained.add(task.key)
        self.disk.add(task.key)
        self.scored.add((task.key, task.scope))
        self.most_held = max(self.most_held, len(self.disk))
        for run in schedule.finish(task.key, task.scope):
            demand = self.demands[run]
            assert {(stage.key, demand.scope) for stage in demand.path} <= self.scored
            self.done.append(run)


@st.composite
def queues(draw):
    demands = []
    for run in range(draw(st.integers(1, 10))):
        steps = draw(st.sampled_from(["", "M"])) + draw(st.text("abc", min_size=1, max_size=4))
        scope, lane = draw(st.sampled_from("xy")), draw(st.sampled_from(["here", "here", "cluster"]))
        demands.append(Demand(run, scope, path_of(steps), draw(st.booleans()), lane, priority=run // 4))
    return demands


@st.composite
def pasts(draw):
    """A queue of which any part has been trained, scored, or pruned. A file may also lack its result."""
    demands = draw(queues())
    trained = {stage.key for demand in demands for stage in demand.path[: draw(st.integers(0, 5))]}
    scored = {(key, scope) for key in sorted(trained) for scope in "xy" if draw(st.booleans())}
    on_disk = {key for key in sorted({stage.key for d in demands for stage in d.path}) if draw(st.booleans())}
    return demands, trained, scored, on_disk


workers, randoms = st.integers(1, 5), st.randoms(use_true_random=False)


@seeded
@given(queues(), workers, randoms)
def test_every_stage_is_trained_once_and_scored_once_for_each_scope(demands, workers, random):
    world = World(demands).play(workers, random)
    assert sorted(world.trainings) == sorted(world.stages)
    assert sorted(world.started) == sorted({(stage.key, demand.scope) for demand in demands for stage in demand.path})
    assert sorted(world.done) == list(range(len(demands)))


@seeded
@given(pasts(), workers, randoms)
def test_just_the_weights_that_are_needed_and_gone_are_rebuilt(past, workers, random):
    demands, trained, scored, on_disk = past
    world, expected = World(*past), set()

    def need(key):
        if key and key not in trained & on_disk:
            expected.add(key)
            need(world.stages[key].parent)
            need(world.stages[key].base)

    for demand in demands:
        for stage in (stage for stage in demand.path if (stage.key, demand.scope) not in scored):
            need(stage.key)
            need(stage.base)
    for key in world.pinned:
        need(key)

    world.play(workers, random)
    assert sorted(world.trainings) == sorted(expected)
    assert sorted(world.done) == list(range(len(demands)))
    assert world.pinned <= world.disk


@seeded
@given(pasts(), workers, randoms)
def test_a_queue_read_again_in_mid_work_trains_nothing_twice(past, workers, random):
    world = World(*past).play(workers, random, rereading=True)
    assert len(world.trainings) == len(set(world.trainings))
    assert sorted(world.done) == list(range(len(world.demands)))
    assert world.pinned <= world.disk


@settings(seeded, max_examples=25)
@given(st.integers(1, 8), st.integers())
def test_few_weights_are_held_in_whatever_order_the_runs_come(workers, seed):
    random, routes = Random(seed), ["".join(order) for order in permutations("abcde")]
    random.shuffle(routes)
    world = World(demands_of(*routes)).play(workers, random)
    assert len(world.trainings) == 325
    assert world.most_held <= 5 * workers, "a path a worker, which is what the forecast of disk use counts on"
    assert not world.disk


def test_a_worker_goes_on_from_the_weights_that_it_holds():
    schedule = Schedule(demands_of("ab", "ba"), (), ())
    schedule.assign({"1": None, "2": None}, "", ())
    for key in "ab":
        schedule.finish(key, "scope")
    assigned = schedule.assign({"new": None, "2": "b", "1": "a"}, "", ())
    assert {worker: task.key for worker, task in assigned.items()} == {"1": "ab", "2": "ba"}


def test_an_earlier_study_goes_before_a_warm_parent():
    demands = [Demand(0, "scope", path_of("c"), priority=0), Demand(1, "scope", path_of("ab"), priority=1)]
    schedule = Schedule(demands, {"a"}, {("a", "scope")})
    assert schedule.assign({"1": "a"}, "", ())["1"].key == "c"


def test_a_lane_owns_no_run_that_only_shares_its_stages():
    demands = [Demand(0, "scope", path_of("ab"), lane="cluster"), Demand(1, "scope", path_of("ac"), lane="here")]
    assert Schedule(demands, (), ()).unfinished("cluster") == [0]


def test_sixty_four_workers_stay_busy_on_all_orders_of_six_languages():
    result = simulate(workers=64, seeds=5)
    assert result.stages == 9780
    assert result.busy >= 0.85
    assert result.most_weights <= 64 * 6
