"""The runs that a table is about, and what must be said about them whatever the table."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.data.wording import counted, quote, some
from framing.engine.metrics import METRICS, Metric
from framing.engine.results.caveats import collapsed_notes, leak_notes
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.loader import ResultLoader
from framing.engine.results.outcomes import CoarseOutcome, Outcome
from framing.engine.results.searches import Search, searches_of
from framing.engine.results.stage_notes import drift_notes, precisions
from framing.engine.results.table import Cell
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.orders import typed_languages
from framing.engine.study.settings import (
    PATH_SETTINGS,
    Settings,
    as_typed,
    assignment_line,
    nearest,
    typed_value,
)

_MOST_DRIFTS = 4
_RULES = {
    "mapped": ("(coarse)", "predicted label mapped through coarse_labels"),
    "summed": ("(coarse, summed)", "probabilities summed through coarse_labels, and the largest sum taken"),
}
_Named = TypeVar("_Named", Cohort, Configuration)


class TableOptions(NamedTuple):
    """Each is named as its flag is."""

    metric: str | None = None
    """Overrides the setting `headline`."""
    baseline: int | None = None
    """The run that `compare` takes differences from."""
    a: tuple[int, ...] = ()
    b: tuple[int, ...] = ()
    """The runs on the two sides of `versus`."""
    effect: tuple[float, ...] = ()
    """The sizes that `power` forecasts for, in points."""


class Selection:
    def __init__(self, db: Database, runs: Sequence[RunRecord], options: TableOptions) -> None:
        self.runs, self._options = runs, options
        self.loader = ResultLoader(db, runs)
        self.studies = [reads.study(db, study) for study in dict.fromkeys(run.study for run in runs)]
        self._remarks: list[str] = []
        self._read: set[str] = set()
        if options.metric is not None and options.metric not in METRICS:
            raise InputError(
                f"Unknown metric {options.metric!r}. Did you mean {nearest(options.metric, list(METRICS))}?"
            )

    def options(self, name: str) -> TableOptions:
        """For reading the one that is named."""
        self._read.add(name)
        return self._options

    @property
    def unread_options(self) -> list[str]:
        """Those that were given, and that the table has no use for."""
        return [
            name
            for name, value in self._options._asdict().items()
            if value not in (None, ()) and name not in self._read
        ]

    @cached_property
    def searches(self) -> list[Search]:
        return searches_of(self.loader.db, (study.id for study in self.studies))

    @cached_property
    def swept_keys(self) -> list[str]:
        return list({key: None for study in self.studies for key in contents.definition(self.loader.db, study).sweep})

    @cached_property
    def confirming(self) -> set[int]:
        """The ids of the runs that test the choice of a search or a sweep, on seeds that did not make it."""
        ids = {run.id for search in self.searches for run in search.confirming}
        for study in self.studies:
            definition = contents.definition(self.loader.db, study)
            if definition.chooses_values:
                ids |= {run.id for run in self.runs if run.study == study.id and run.seed not in definition.seed_range}
        return ids

    def swept(self, run: RunRecord) -> dict[str, Cell]:
        """Its values of the settings that any of the studies sweeps."""
        settings = self.loader.setup(run).settings
        values = ((key, getattr(settings, key)) for key in self.swept_keys)
        return {key: value if type(value) in (int, float) else as_typed(value) for key, value in values}

    @cached_property
    def metric(self) -> Metric:
        if asked := next((metric for metric in METRICS if metric == self.options("metric").metric), None):
            return asked
        headlines = list(dict.fromkeys(self.loader.setup(run).settings.headline for run in self.runs))
        if len(headlines) > 1:
            self.remark(f"The runs' headlines differ ({', '.join(headlines)}). All are scored by {headlines[0]}.")
        return headlines[0] if headlines else "micro_f1"

    @property
    def metric_title(self) -> str:
        return METRICS[self.metric]

    @cached_property
    def finished(self) -> list[RunRecord]:
        """The runs that can be scored."""
        usable = []
        for run in self.runs:
            if run.finished is not None:
                try:
                    self.loader.outcome(run)
                    usable.append(run)
                except InputError as error:
                    self.remark(f"Run {run.id} ({run.name}) is left out. {error}")
        if any(self.loader.corpus(run).scored_split == "dev" for run in usable):
            self.remark("The corpus has no labelled test split, so test here means its dev split.")
        if waiting := Counter(run.status for run in self.runs if run.finished is None):
            states = ", ".join(f"{number} {status}" for status, number in waiting.items())
            fix = " `framing-tui resume` continues them." if waiting.keys() - {"queued", "running"} else ""
            self.remark(f"Without results so far: {waiting.total()} of {len(self.runs)} runs ({states}).{fix}")
        return usable

    @cached_property
    def cohorts(self) -> list[Cohort]:
        return self.cohorts_of(self.finished)

    def cohorts_of(self, runs: Iterable[RunRecord]) -> list[Cohort]:
        """Of those among `runs` that are selected and can be scored."""
        ids = {run.id for run in runs}
        return self._grouped((run, self.loader.outcome(run), "") for run in self.finished if run.id in ids)

    @cached_property
    def coarse_cohorts(self) -> list[Cohort]:
        """The runs with coarse labels once more, on the coarser task. A fusion's members come under its rule too."""
        loader = self.loader
        own = {(run.id, rule): run for run in self.finished if (rule := loader.coarse_rule(run))}
        members = {(one.id, rule): one for (run_id, rule) in own for one in loader.members.get(run_id, ())}
        shown = own | members
        rules = {rule for _, rule in shown}
        cohorts = self._grouped(
            (run, outcome, digest(loader.coarse_task(run)[0], rule))
            for (_, rule), run in shown.items()
            if (outcome := loader.coarse_outcome(run, rule))
        )
        for configuration in (c for cohort in cohorts for c in cohort.configurations.values()):
            assert isinstance(configuration.outcome, CoarseOutcome)
            ending, meaning = _RULES[configuration.outcome.rule]
            configuration.name += f" {ending}"
            self.remark(f"{ending} is the same run with its {meaning}.")
        if len(rules) > 1:
            summing = [run.name for (_, rule), run in own.items() if rule == "summed" and run.id in loader.members]
            fusions = f" These fusions sum: {some(list(dict.fromkeys(summing)))}." * bool(summing)
            self.remark(f"WARNING: The coarse rules differ, so compare only rows of one rule.{fusions}")
        return cohorts

    @cached_property
    def leaks(self) -> list[str]:
        return leak_notes(self.loader, self.finished)

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    @property
    def notes(self) -> list[str]:
        """What has been remarked so far, what went wrong in training, and the notices of the runs' corpora."""
        collapsed = collapsed_notes(self.loader, self.finished)
        found = (*self._remarks, *collapsed, *self._training_notes(), *(study.notice for study in self.studies))
        return [note for note in dict.fromkeys(found) if note]

    def _training_notes(self) -> list[str]:
        paths = self.loader.paths
        trained = [model for run in self.runs for model in self.loader.members.get(run.id, [run])]
        paired: dict[str, list[StageRecord]] = {}
        for run in trained:
            paired.setdefault(self.loader.pairing(run), []).extend(paths[run.id])
        notes = [
            f"WARNING: Some of these stages were trained in {' and others in '.join(used)}, so a difference may "
            "come from the precision. Launch the study again to train all of it in one."
            for stages in paired.values()
            if len(used := precisions({stage.key: stage for stage in stages}.values())) > 1
        ]
        drifts = [note for run in trained if paths[run.id] for note in drift_notes(run.id, paths[run.id][-1])]
        more = [f"{len(drifts) - _MOST_DRIFTS:,} more such differences: `framing-tui runs` marks the runs."]
        return [*notes, *drifts[:_MOST_DRIFTS], *(more if len(drifts) > _MOST_DRIFTS else [])]

    def _grouped(self, scored: Iterable[tuple[RunRecord, Outcome, str]]) -> list[Cohort]:
        cohorts: dict[object, Cohort] = {}
        repeats = []
        for run, outcome, task in scored:
            pairing, languages = self.loader.pairing(run), outcome.languages
            if (key := (pairing, languages, task)) not in cohorts:
                name = f"{run.system} {assignment_line(self.swept(run))}".strip()
                cohorts[key] = Cohort(name or f"study {run.study}", pairing, languages)
            if (configuration := cohorts[key].find(run.arm, run.order)) is None:
                configuration = Configuration(run.name, run.arm, run.order)
                cohorts[key].configurations[run.arm, run.order] = configuration
            if run.seed in configuration.runs:
                repeats.append(f"{run.id} repeats {configuration.runs[run.seed].id}")
            else:
                configuration.runs[run.seed], configuration.outcomes[run.seed] = run, outcome
        if repeats:
            self.remark(f"Each seed counts once, which leaves out {counted(len(repeats), 'run')}: {some(repeats)}.")
        found = list(cohorts.values())
        configurations = [configuration for cohort in found for configuration in cohort.configurations.values()]
        _tell_apart(found, lambda cohort: "+".join(cohort.languages))
        _tell_apart(found, lambda cohort: f"run {cohort.first.run.id}")
        _tell_apart(configurations, lambda configuration: f"study {configuration.run.study}")
        _tell_apart(configurations, lambda configuration: f"run {configuration.run.id}")
        return found


def _tell_apart(items: Sequence[_Named], detail: Callable[[_Named], str]) -> None:
    """Add a detail to the names that several share, where it differs between them."""
    details: dict[str, set[str]] = {}
    for item in items:
        details.setdefault(item.name, set()).add(detail(item))
    for item in items:
        if len(details[item.name]) > 1:
            item.name += f" ({detail(item)})"


_OWN_FIELDS = ("study", "run", "system", "arm", "order")


def matching_runs(db: Database, words: Mapping[str, str], otherwise: Sequence[RunRecord]) -> list[RunRecord]:
    """From `otherwise`, unless the words name a study or runs. Raises InputError where there are none."""
    for field in words.keys() - {*_OWN_FIELDS, *Settings.model_fields}:
        raise InputError(
            f"Unknown field {quote(field)}. Did you mean {nearest(field, [*_OWN_FIELDS, *Settings.model_fields])}?"
        )
    runs = list(otherwise)
    if "study" in words:
        runs = [run for study in _ids("study", words) for run in reads.runs(db, reads.study(db, study).id)]
    if "run" in words:
        runs = [run for run in reads.runs_by_id(db, _ids("run", words)) if "study" not in words or run in runs]
    for field, text in words.items():
        if field not in ("study", "run"):
            value_of, wanted = _reader(db, runs, field), _spellings(field, text, runs)
            if not (matching := [run for run in runs if value_of(run) in wanted]):
                found = dict.fromkeys(value or "nothing" for run in runs if (value := value_of(run)) is not None)
                place = some(sorted({run.study for run in runs}))
                raise InputError(
                    f"No run of this side has {field}={text} in study {place}. They have: {some(list(found))}. "
                    "For another study's runs, add study=ID."
                )
            runs = matching
    return runs


def _ids(field: str, words: Mapping[str, str]) -> list[int]:
    ids = [part.strip() for part in words[field].split(",")]
    if not all(part.isdecimal() and len(part) < 19 for part in ids):
        raise InputError(f"{field}={words[field]} needs ids, such as {field}=3. `framing-tui runs` lists them.")
    return list(dict.fromkeys(map(int, ids)))


def _spellings(field: str, text: str, runs: Sequence[RunRecord]) -> set[str]:
    if field == "order":
        return {",".join(typed_languages(text, tuple({name for run in runs for name in run.languages})))}
    if field in _OWN_FIELDS:
        return {text}
    value = typed_value(field, text)
    if field not in PATH_SETTINGS or not value:
        return {_text(value)}
    whole = [str(Path(name).expanduser().resolve()) for name in ([value] if isinstance(value, str) else value)]
    return {_text(value), _text(whole[0] if isinstance(value, str) else whole)}


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.15g}"
    return as_typed(dict(sorted(value.items())) if isinstance(value, dict) else value)


def _reader(db: Database, runs: Sequence[RunRecord], field: str) -> Callable[[RunRecord], str | None]:
    if field in _OWN_FIELDS:
        return lambda run: ",".join(run.order) if field == "order" else getattr(run, field)
    setups = contents.setups(db, (run.setup for run in runs))
    values = {
        key: _text(contents.settings_of(db, run, setups[run.setup]).model_dump(mode="json", include={field})[field])
        for key, run in {(run.setup, run.operation): run for run in runs}.items()
    }
    return lambda run: None if run.arm == FUSION else values[run.setup, run.operation]
