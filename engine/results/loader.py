"""Loads the outcomes of stored runs and of their stages. Each corpus, setup and stage is read once."""

from collections.abc import Mapping, Sequence
from typing import Self

from framing.data.corpus import Corpus, in_usual_order
from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.engine.results.fused import FusedOutcome, Member
from framing.engine.results.outcomes import CoarseOutcome, Outcome, StageOutcome
from framing.engine.results.scores import BlockCache
from framing.engine.scoring.gold import EvalSet, make_eval_set
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.pairing import pairings
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import CoarseRule
from framing.engine.study.tree import Setup


class ResultLoader:
    """Use it in a `with` block to save the scores that it computes to the score cache."""

    def __init__(self, db: Database, runs: Sequence[RunRecord]) -> None:
        self.db = db
        self.members = {run.id: reads.fusion_members(db, run.id) for run in runs if run.arm == FUSION}
        """The members of each fusion, by the fusion's id."""
        known = [*runs, *(member for members in self.members.values() for member in members)]
        self.paths = reads.paths(db, (run.id for run in known))
        self._setups = contents.setups(db, (run.setup for run in known))
        self._pairings = pairings(db, known)
        self._corpora: dict[str, Corpus] = {}
        self._eval_sets: dict[object, EvalSet] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._along: dict[int, list[Outcome]] = {}
        self._of_stages: dict[object, Outcome] = {}
        self._coarse: dict[tuple[int, CoarseRule], CoarseOutcome] = {}
        self._cache = BlockCache(db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cache.save()

    def setup(self, run: RunRecord) -> Setup:
        return self._setups[run.setup]

    def corpus(self, run: RunRecord) -> Corpus:
        fingerprint = self.setup(run).corpus
        if fingerprint not in self._corpora:
            self._corpora[fingerprint] = contents.corpus(self.db, fingerprint)
        return self._corpora[fingerprint]

    def eval_set(self, run: RunRecord) -> EvalSet:
        """Return the evaluation set of the run's setup. A fusion has one of its own, in its outcome."""
        if run.setup not in self._eval_sets:
            corpus, setup = self.corpus(run), self.setup(run)
            # A reader that checks for leaks has grouped all translations before it makes a test split.
            settled = corpus.own_test_split and setup.checked_for_leaks
            may_be_parallel = setup.settings.may_be_parallel and not settled
            self._eval_sets[run.setup] = make_eval_set(corpus, setup.parts(corpus), may_be_parallel)
        return self._eval_sets[run.setup]

    def scored_stages(self, run: RunRecord) -> list[StageRecord]:
        return [stage for stage in self.paths[run.id] if stage.step.kind != "mlm"]

    def outcome(self, run: RunRecord) -> Outcome:
        if run.id not in self._outcomes:
            if run.finished is None:
                raise InputError(f"Run {run.id} has no results yet: it is {run.status}. Wait for it, or resume it.")
            if run.arm == FUSION:
                self._outcomes[run.id] = self.fused(self.members[run.id])
            else:
                self._outcomes[run.id] = self._of_stage(run, self.paths[run.id][-1], frozenset(run.languages))
        return self._outcomes[run.id]

    def stages(self, run: RunRecord) -> list[Outcome]:
        """Return the outcome after each scored stage, with the threshold of the languages trained so far."""
        if run.id not in self._along:
            found, trained = [], frozenset[str]()
            for stage in self.scored_stages(run):
                trained = trained.union(stage.step.languages)
                found.append(self._of_stage(run, stage, trained))
            self._along[run.id] = found
        return self._along[run.id]

    def fused(self, runs: Sequence[RunRecord]) -> FusedOutcome:
        members = [Member(run.id, self.outcome(run), self.setup(run).settings.coarse_labels) for run in runs]
        return FusedOutcome(members, in_usual_order(language for run in runs for language in run.languages))

    def coarse_task(self, run: RunRecord) -> tuple[Mapping[str, str], CoarseRule]:
        """Return the run's `coarse_labels`, which are empty if they change nothing, and its rule.

        A fusion takes those of its first member that has the same labels as the fusion.
        """
        for source in self.members.get(run.id, [run]):
            settings = self.setup(source).settings
            mapping, rule = settings.coarse_labels, settings.coarse_rule
            if not mapping:
                continue
            labels = set(self.eval_set(source).labels)
            if labels != set(self.outcome(run).eval_set.labels):
                continue
            if any(mapping.get(label, mapping.get("*")) != label for label in labels):
                return mapping, rule
        return {}, "mapped"

    def coarse_outcome(self, run: RunRecord, rule: CoarseRule | None = None) -> CoarseOutcome | None:
        """Return the run's outcome on its coarser task, if it has one. Unless `rule` is given, its own is used."""
        mapping, own = self.coarse_task(run)
        if not mapping:
            return None
        fine, rule = self.outcome(run), rule or own
        key = fine.eval_set, digest(mapping)
        if key not in self._eval_sets:
            self._eval_sets[key] = fine.eval_set.coarse(mapping)
        if (run.id, rule) not in self._coarse:
            self._coarse[run.id, rule] = CoarseOutcome(fine, mapping, self._eval_sets[key], rule)
        return self._coarse[run.id, rule]

    def coarse_rule(self, run: RunRecord) -> CoarseRule | None:
        """Return how the run turns fine labels into coarse ones. A fusion with a coarser member can only sum."""
        mapping, rule = self.coarse_task(run)
        if mapping:
            return rule
        labels = set(self.outcome(run).eval_set.labels)
        if any(set(self.eval_set(member).labels) != labels for member in self.members.get(run.id, ())):
            return "summed"
        return None

    def pairing(self, run: RunRecord) -> str:
        """Return a key that is equal for runs of one recipe. See `identity.pairing`."""
        return self._pairings[run.id]

    def examples(self, run: RunRecord) -> int:
        """Count the examples seen in fine-tuning, with patience epochs and shared stages. Each stage counts once."""
        stages = {s.key: s for source in self.members.get(run.id, [run]) for s in self.scored_stages(source)}
        return sum(stage.examples or 0 for stage in stages.values())

    def _of_stage(self, run: RunRecord, stage: StageRecord, languages: frozenset[str]) -> Outcome:
        key = stage.key, run.setup, languages
        if key not in self._of_stages:
            usual = in_usual_order(languages)
            self._of_stages[key] = StageOutcome(self._cache, stage, self.setup(run), self.eval_set(run), usual)
        return self._of_stages[key]


def threshold_of(db: Database, run: RunRecord) -> float | None:
    """Return the tuned threshold. A single-label run has none, and neither has a run without results."""
    return None if run.finished is None else ResultLoader(db, [run]).outcome(run).threshold
