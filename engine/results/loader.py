"""From stored runs to their outcomes, reading each corpus, setup and path once."""

from collections.abc import Mapping, Sequence
from typing import Self

from framing.data.corpus import Corpus, in_usual_order
from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.engine.results.derived import DerivedStore
from framing.engine.results.fused import FusedOutcome, Member
from framing.engine.results.outcomes import CoarseOutcome, Outcome, StageOutcome
from framing.engine.scoring.gold import EvalSet, make_eval_set
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.pairing import pairings
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import CoarseRule
from framing.engine.study.tree import Setup


class ResultLoader:
    """Leaving it as a context saves the scores that it derived, for the next to load."""

    def __init__(self, db: Database, runs: Sequence[RunRecord]) -> None:
        self.db = db
        self.members = {run.id: reads.fusion_members(db, run.id) for run in runs if run.arm == FUSION}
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
        self._store = DerivedStore(db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._store.save()

    def setup(self, run: RunRecord) -> Setup:
        return self._setups[run.setup]

    def corpus(self, run: RunRecord) -> Corpus:
        fingerprint = self.setup(run).corpus
        if fingerprint not in self._corpora:
            self._corpora[fingerprint] = contents.corpus(self.db, fingerprint)
        return self._corpora[fingerprint]

    def eval_set(self, run: RunRecord) -> EvalSet:
        """That of the run's setup. A fusion's own is its outcome's."""
        if run.setup not in self._eval_sets:
            corpus, setup = self.corpus(run), self.setup(run)
            # Before it makes a test split, today's reader has looked for translations in the whole corpus.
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
        """After each of its scored stages, with the threshold of the languages trained so far."""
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
        """No labels where there is no coarser task. A fusion takes that of its first member on the same labels."""
        for source in self.members.get(run.id, [run]):
            mapping, rule = (settings := self.setup(source).settings).coarse_labels, settings.coarse_rule
            if not mapping or (labels := set(self.eval_set(source).labels)) != set(self.outcome(run).eval_set.labels):
                continue
            if any(mapping.get(label, mapping.get("*")) != label for label in labels):
                return mapping, rule
        return {}, "mapped"

    def coarse_outcome(self, run: RunRecord, rule: CoarseRule | None = None) -> CoarseOutcome | None:
        """By the run's own rule, unless one is given."""
        mapping, own = self.coarse_task(run)
        if not mapping:
            return None
        fine, rule = self.outcome(run), rule or own
        if (key := (fine.eval_set, digest(mapping))) not in self._eval_sets:
            self._eval_sets[key] = fine.eval_set.coarse(mapping)
        if (run.id, rule) not in self._coarse:
            self._coarse[run.id, rule] = CoarseOutcome(fine, mapping, self._eval_sets[key], rule)
        return self._coarse[run.id, rule]

    def coarse_rule(self, run: RunRecord) -> CoarseRule | None:
        """How it gets coarse labels from fine ones, if it does. A fusion with a coarser member can only sum."""
        mapping, rule = self.coarse_task(run)
        labels = set(self.outcome(run).eval_set.labels)
        sums = any(set(self.eval_set(member).labels) != labels for member in self.members.get(run.id, ()))
        return rule if mapping else "summed" if sums else None

    def pairing(self, run: RunRecord) -> str:
        return self._pairings[run.id]

    def examples(self, run: RunRecord) -> int:
        """Seen in fine-tuning, patience epochs and shared stages included. A fusion counts each stage once."""
        stages = {s.key: s for source in self.members.get(run.id, [run]) for s in self.scored_stages(source)}
        return sum(stage.examples or 0 for stage in stages.values())

    def _of_stage(self, run: RunRecord, stage: StageRecord, languages: frozenset[str]) -> Outcome:
        if (key := (stage.key, run.setup, languages)) not in self._of_stages:
            usual = in_usual_order(languages)
            self._of_stages[key] = StageOutcome(self._store, stage, self.setup(run), self.eval_set(run), usual)
        return self._of_stages[key]


def threshold_of(db: Database, run: RunRecord) -> float | None:
    """None for a single-label run, and for one that has no results yet."""
    return None if run.finished is None else ResultLoader(db, [run]).outcome(run).threshold
