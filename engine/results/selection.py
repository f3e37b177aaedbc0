"""Holds the runs that a table is about, grouped for comparison, and collects what must be said about them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.data.notes import AddArms, Fix, Note, NoteKind, RunCommand
from framing.data.order_text import stage_of
from framing.data.wording import counted, some
from framing.engine.metrics import METRICS, Metric
from framing.engine.results import notes
from framing.engine.results.loader import ResultLoader
from framing.engine.results.outcomes import CoarseOutcome, Outcome
from framing.engine.results.pilot import is_pilot
from framing.engine.results.queries import Cohort, Configuration, baseline_among, configuration_key
from framing.engine.results.searches import Search, searches_of
from framing.engine.results.table import Cell
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import CoarseRule, as_typed, assignment_line, nearest

_COARSE_RULES = {
    "mapped": ("(coarse)", "predicted label mapped through coarse_labels"),
    "summed": ("(coarse, summed)", "probabilities summed through coarse_labels, and the largest sum taken"),
}
_Named = TypeVar("_Named", Cohort, Configuration)


class TableOptions(NamedTuple):
    """Each option is named as its flag is."""

    metric: str | None = None
    """Overrides the setting `headline`."""
    baseline: int | None = None
    """The run that `compare` takes differences from."""
    a: tuple[int, ...] = ()
    b: tuple[int, ...] = ()
    """The runs on the two sides of `versus`."""
    effect: tuple[float, ...] = ()
    """The sizes that `power` forecasts for, in points."""


class _Scored(NamedTuple):
    run: RunRecord
    outcome: Outcome
    task: str = ""
    """Tells a coarser task from the run's own, for which it is empty."""


class Selection:
    def __init__(self, db: Database, runs: Sequence[RunRecord], options: TableOptions) -> None:
        if options.metric is not None and options.metric not in METRICS:
            suggestion = nearest(options.metric, list(METRICS))
            raise InputError(f"Unknown metric {options.metric!r}. Did you mean {suggestion}?")
        self.runs, self._options = runs, options
        self.loader = ResultLoader(db, runs)
        self.studies = [reads.study(db, study) for study in dict.fromkeys(run.study for run in runs)]
        self._remarks: list[Note] = []
        self._options_read: set[str] = set()

    # How the table was asked for

    def options(self, name: str) -> TableOptions:
        """Return the options, and record that the table uses the one that is named."""
        self._options_read.add(name)
        return self._options

    @property
    def unread_options(self) -> list[str]:
        """Return the options that were given, and that the table has no use for."""
        given = [name for name, value in self._options._asdict().items() if value not in (None, ())]
        return [name for name in given if name not in self._options_read]

    @cached_property
    def metric(self) -> Metric:
        asked = self.options("metric").metric
        if asked:
            return asked
        headlines = list(dict.fromkeys(self.loader.setup(run).settings.headline for run in self.runs))
        if len(headlines) > 1:
            titles = [METRICS[name].title for name in headlines]
            self.remark("caveat", f"The runs' headlines differ ({', '.join(titles)}). All are scored by {titles[0]}.")
        return headlines[0] if headlines else "micro_f1"

    @property
    def metric_title(self) -> str:
        return METRICS[self.metric].title

    # Words for what is selected

    @cached_property
    def unit(self) -> str:
        """Return the word for what is ordered: "language", or the name of `order_column`."""
        one_per_corpus = {self.loader.setup(run).corpus: run for run in self.runs}
        units = {self.loader.corpus(run).unit for run in one_per_corpus.values()}
        if len(units) > 1:
            return "value"
        return units.pop() if units else "language"

    @property
    def units(self) -> str:
        return plural(self.unit)

    @property
    def study_id(self) -> int | None:
        """Return the study that a proposed command should name, unless several are selected."""
        return self.studies[0].id if len(self.studies) == 1 else None

    def study_name(self, study_id: int) -> str:
        """Return the name that the user gave the study, or its number if another selected study has that name too."""
        name = next(study.name for study in self.studies if study.id == study_id)
        namesakes = sum(study.name == name for study in self.studies)
        return name if name and namesakes == 1 else f"study {study_id}"

    # What the studies were launched to do

    @cached_property
    def searches(self) -> list[Search]:
        return searches_of(self.loader.db, (study.id for study in self.studies))

    @cached_property
    def swept_keys(self) -> list[str]:
        sweeps = [contents.definition(self.loader.db, study).sweep for study in self.studies]
        return list(dict.fromkeys(key for sweep in sweeps for key in sweep))

    def swept(self, run: RunRecord) -> dict[str, Cell]:
        """Return the run's values of the settings that any of the studies sweeps."""
        values: dict[str, Cell] = {}
        for key in self.swept_keys:
            value = getattr(self.loader.setup(run).settings, key)
            values[key] = value if type(value) in (int, float) else as_typed(value)
        return values

    @cached_property
    def confirming(self) -> set[int]:
        """Return the ids of the runs that test the choice of a search or a sweep, on seeds that did not make it."""
        ids = {run.id for search in self.searches for run in search.confirming}
        for study in self.studies:
            definition = contents.definition(self.loader.db, study)
            if definition.chooses_values:
                ids |= {run.id for run in self.runs if run.study == study.id and run.seed not in definition.seed_range}
        return ids

    @cached_property
    def pilot(self) -> set[int]:
        """Return the ids of the runs that only measured the languages for an order such as easiest-first."""
        return {run.id for run in self.runs if is_pilot(run)}

    # The runs, grouped

    @cached_property
    def finished(self) -> list[RunRecord]:
        """Return the runs that can be scored, and remark on the others."""
        usable = []
        for run in self.runs:
            if run.finished is None:
                continue
            try:
                self.loader.outcome(run)
                usable.append(run)
            except InputError as error:
                self.remark("caveat", f"{run.name} cannot be scored, and is left out.")
                self.remark("advice", f"Run {run.id} ({run.name}) is left out. {error.text}", *error.fixes)
        if any(self.loader.corpus(run).scored_split == "dev" for run in usable):
            self.remark("caveat", "The corpus has no labelled test split, so test here means its dev split.")
        waiting = Counter(run.status for run in self.runs if run.finished is None)
        if waiting:
            states = ", ".join(f"{number} {status}" for status, number in waiting.items())
            text = f"Without results so far: {waiting.total()} of {len(self.runs)} runs ({states})."
            if waiting.keys() <= {"queued", "running"}:
                self.remark("caveat", text)
            else:
                self.remark("caveat", text, RunCommand("resume", study=self.study_id, purpose="To continue them"))
        return usable

    @property
    def is_complete(self) -> bool:
        return all(run.finished is not None for run in self.runs)

    @cached_property
    def cohorts(self) -> list[Cohort]:
        return self.cohorts_of(self.finished)

    def cohorts_of(self, runs: Iterable[RunRecord]) -> list[Cohort]:
        """Group those of `runs` that are selected and can be scored. A pilot's runs are compared with nothing."""
        ids = {run.id for run in runs}
        if ids & self.pilot:
            self.remark("legend", f"The pilot seed, which measured the {self.units} for the order, is left out.")
            ids -= self.pilot
        return self._grouped([_Scored(run, self.loader.outcome(run)) for run in self.finished if run.id in ids])

    @cached_property
    def coarse_cohorts(self) -> list[Cohort]:
        """Group the runs that have coarse labels once more, on the coarser task."""
        loader = self.loader
        shown: dict[tuple[int, CoarseRule], RunRecord] = {}
        for run in self.finished:
            rule = loader.coarse_rule(run)
            if rule and run.id not in self.pilot:
                shown[run.id, rule] = run
        for (run_id, rule), _ in list(shown.items()):  # a fusion's members are also shown under the fusion's rule
            shown.update(((member.id, rule), member) for member in loader.members.get(run_id, ()))
        scored = []
        for (_, rule), run in shown.items():
            outcome = loader.coarse_outcome(run, rule)
            if outcome:
                scored.append(_Scored(run, outcome, digest(loader.coarse_task(run)[0], rule)))
        cohorts = self._grouped(scored)
        for cohort in cohorts:
            for configuration in cohort.configurations.values():
                assert isinstance(configuration.outcome, CoarseOutcome)
                ending, meaning = _COARSE_RULES[configuration.outcome.rule]
                configuration.name += f" {ending}"
                self.remark("legend", f"{ending} is the same run with its {meaning}.")
        if len({rule for _, rule in shown}) > 1:
            self.remark("caveat", MIXED_COARSE_RULES)
            summing = [run.name for (_, rule), run in shown.items() if rule == "summed" and run.id in loader.members]
            if summing:
                self.remark(
                    "legend", f"The fine labels' probabilities are summed in {some(list(dict.fromkeys(summing)))}."
                )
        return cohorts

    def _grouped(self, scored: Sequence[_Scored]) -> list[Cohort]:
        cohorts: dict[object, Cohort] = {}
        repeats: list[tuple[Cohort, _Scored]] = []
        for entry in scored:
            run, recipe = entry.run, self.loader.pairing(entry.run)
            of_cohort, arm, order = configuration_key(run, recipe)
            cohort = cohorts.get((of_cohort, entry.task))
            if cohort is None:
                cohort = Cohort(self._cohort_name(run), recipe, entry.outcome.languages)
                cohorts[of_cohort, entry.task] = cohort
            configuration = cohort.find(arm, order)
            if configuration is None:
                configuration = cohort.configurations[arm, order] = Configuration(run.name, arm, order)
            if run.seed in configuration.runs:
                repeats.append((cohort, entry))
            else:
                configuration.runs[run.seed], configuration.outcomes[run.seed] = run, entry.outcome
        if repeats:
            pairs = [self._settle_repeat(cohort, entry) for cohort, entry in repeats]
            self.remark("legend", f"Identical runs count once, which leaves out {counted(len(repeats), 'run')}.")
            self.remark("advice", f"These runs are left out as repeats: {some(pairs)}.")
        found = list(cohorts.values())
        configurations = [configuration for cohort in found for configuration in cohort.configurations.values()]
        _tell_apart(found, lambda cohort: stage_of(cohort.languages))
        _tell_apart(found, lambda cohort: self._study_of(cohort.first.run))
        _tell_apart(found, lambda cohort: f"run {cohort.first.run.id}")
        _tell_apart(configurations, lambda configuration: self._study_of(configuration.run))
        _tell_apart(configurations, lambda configuration: f"run {configuration.run.id}")
        return found

    def _settle_repeat(self, cohort: Cohort, repeat: _Scored) -> str:
        """Of two runs with one configuration and seed, keep the earlier, unless the later is the cohort's baseline."""
        run = repeat.run
        configuration = cohort.configurations[run.arm, run.order]
        kept, dropped = configuration.runs[run.seed], run
        if run.arm == "shuffled":
            served = [
                c.runs[run.seed] for c in cohort.configurations.values() if c.arm != run.arm and run.seed in c.runs
            ]
            recipes = {one.id: cohort.pairing for one in (kept, run, *served[:1])}
            if served and baseline_among(served[0], [kept, run], recipes) is run:
                configuration.runs[run.seed], configuration.outcomes[run.seed] = run, repeat.outcome
                kept, dropped = run, kept
        return f"{dropped.id} repeats {kept.id}"

    def _cohort_name(self, run: RunRecord) -> str:
        return f"{run.system} {assignment_line(self.swept(run))}".strip() or self._study_of(run)

    def _study_of(self, run: RunRecord) -> str:
        """A fusion's member may be of a study that is not selected."""
        if any(study.id == run.study for study in self.studies):
            return self.study_name(run.study)
        return f"study {run.study}"

    # Notes

    def remark(self, kind: NoteKind, text: str, *fixes: Fix) -> None:
        """Add a note that is shown even if the table has no rows."""
        self._remarks.append(Note(kind, text, *fixes))

    def remark_missing_arms(self, what: str, *arms: str) -> None:
        """Say that a part of the table needs further arms. `what` is the subject of that sentence."""
        named = f"{'the arm' if len(arms) == 1 else 'the arms'} {' and '.join(arms)}"
        unfinished = {run.arm for run in self.runs if run.finished is None}
        if self.runs and len(self.pilot) == len(self.runs):
            self.remark("advice", f"{what} needs {named}. The study's own runs are queued once its pilot has finished.")
        elif unfinished >= set(arms):
            self.remark("advice", f"{what} needs {named}, whose runs have not all finished.")
        else:
            present = tuple(dict.fromkeys(run.arm for run in self.runs if run.arm != FUSION and not is_pilot(run)))
            self.remark("advice", f"{what} needs {named}, with the same settings and seeds.", AddArms(arms, present))

    def other_table(self, name: str, purpose: str) -> Fix:
        """Propose another table of the same studies, in the same metric."""
        arguments = [name]
        if self._options.metric:
            arguments += ["--metric", self._options.metric]
        if self.study_id is None:
            for study in self.studies:
                arguments += ["--study", str(study.id)]
        return RunCommand("table", tuple(arguments), self.study_id, purpose=purpose)

    def apart_notes(self, cohorts: Sequence[Cohort]) -> list[Note]:
        return notes.apart_notes(self.loader, cohorts, self.units)

    @cached_property
    def leaks(self) -> list[Note]:
        found = []
        for study in self.studies:
            subject = "This study" if self.study_id else f"The study “{study.name}”"
            found += notes.leak_notes(self.loader, [run for run in self.finished if run.study == study.id], subject)
        return found

    @property
    def notice(self) -> str:
        """Return what the studies' corpora require to be said wherever their results are shown."""
        return " ".join(dict.fromkeys(study.notice for study in self.studies if study.notice))

    @property
    def notes(self) -> list[Note]:
        """Return what every table must say of these runs, and what has been remarked so far, with the gravest first."""
        loader = self.loader
        compared = [run for run in self.finished if run.id not in self.pilot]
        trained = [model for run in self.runs for model in loader.members.get(run.id, [run])]
        found = [
            *self.leaks,
            *notes.collapse_notes(loader, compared),
            *notes.precision_notes(loader, trained),
            *notes.epoch_cap_notes(loader, compared),
            *self._remarks,
            *notes.table_drift_notes(loader, trained),
            *(Note("caveat", study.notice) for study in self.studies if study.notice),
        ]
        return list(dict.fromkeys(found))


MIXED_COARSE_RULES = "The coarse rules differ between runs, so only rows of one rule can be compared."


def plural(unit: str) -> str:
    """Return the plural of a column's name, as far as a simple rule can tell it."""
    if unit.endswith(("s", "x", "ch", "sh")) or not unit[-1:].isalpha():
        return f"{unit} values"
    if unit.endswith("y") and unit[-2:-1] not in "aeiou":
        return f"{unit[:-1]}ies"
    return f"{unit}s"


def _tell_apart(items: Sequence[_Named], detail: Callable[[_Named], str]) -> None:
    """Add a detail to the names that several items share, where that detail differs between them."""
    by_name: dict[str, list[_Named]] = {}
    for item in items:
        by_name.setdefault(item.name, []).append(item)
    for namesakes in by_name.values():
        if len(namesakes) > 1 and len({detail(item) for item in namesakes}) > 1:
            for item in namesakes:
                item.name += f" ({detail(item)})"
