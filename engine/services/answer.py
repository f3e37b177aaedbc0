"""The answer to whatever a study asked: whether order matters, which order is best, or which values of a sweep are.

The answer is read from the rows of the study's tables, so it cannot disagree with them. It calls a difference clear
only where the verdict is conclusive. Compare, the closing notice, the report and the commands all show this one answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from framing.data.notes import AddArms, AddSeeds, Fix, Note, RunCommand
from framing.data.wording import counted, points, signed_points, some
from framing.engine.results.decision import reason_to_stop
from framing.engine.results.pilot import is_pilot
from framing.engine.results.searches import searches_of
from framing.engine.results.statistics.power import FEWEST_ADVISED
from framing.engine.results.table import Cell, Column, Interval, Table
from framing.engine.services.tables import build_table
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, RunRecord, StudyRecord
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.settings import assignment_line

Row = Mapping[str, Cell]

MOST_FURTHER_SEEDS = 15
_MOST_ORDERS = 3
_MOST_CANDIDATES = 5
_LEAST_LEAD = 0.01
"""Runs that lead a constant prediction by less than this one point have learnt little."""
_CONCLUSIVE = ("better", "worse", "differ")


@dataclass(frozen=True)
class Answer:
    study: StudyRecord
    sentence: str
    """One sentence of plain text. It holds users' names as they are, so escape it wherever it is shown."""
    decided: bool = False
    """Whether every run has finished, and the verdict on the study's question is conclusive or within its margin."""
    intervals: list[Interval] = field(default_factory=list)
    """The tested contrasts, with the study's own question first."""
    table: Table | None = None
    """The few rows of scores behind the sentence. It is None until a run has finished."""
    caveats: list[Note] = field(default_factory=list)
    method: list[Note] = field(default_factory=list)
    """The findings and legends of the tables, which say how the answer was computed."""
    advice: list[Note] = field(default_factory=list)
    """What else the tables suggest, such as further arms, or which runs a caveat is about."""
    next_steps: list[Note] = field(default_factory=list)

    @property
    def further_seeds(self) -> str | None:
        """The range for `control.add_seeds` that trains until the question is decided, if more seeds would help."""
        for step in self.next_steps:
            for fix in step.fixes:
                if isinstance(fix, AddSeeds):
                    return fix.count
        return None

    @property
    def can_resume(self) -> bool:
        """Whether the next step is to resume runs that were stopped, were interrupted or failed."""
        return any(_resumes(fix) for step in self.next_steps for fix in step.fixes)


class _Question(NamedTuple):
    """A comparison that the study was launched to make, with the table row that holds its verdict."""

    subject: str
    baseline: str
    row: Row
    setup: str
    seeds: int
    on_choosing_seeds: bool = False
    """Whether a sweep's values have so far been scored only on the seeds that chose them."""

    @property
    def decided(self) -> bool:
        return self.row["verdict"] not in ("inconclusive", "no verdict")


class _Reading(NamedTuple):
    """What the tables of one kind of study say."""

    questions: list[_Question]
    otherwise: str
    """The answer, without its full stop, where there is no question with a verdict's row."""
    table: Table
    intervals: list[Interval]
    notes: Sequence[Note]
    other_contrasts: Sequence[Row] = ()


def study_answer(db: Database, study_id: int, metric: str | None = None) -> Answer:
    """Answer a study from the runs that have finished. `metric` overrides the study's headline metric."""
    study = reads.study(db, study_id)
    runs = reads.runs(db, study.id)
    if all(run.finished is None or is_pilot(run) for run in runs):
        sentence = f"There is no answer yet: {_progress(runs)}."
        if all(is_pilot(run) for run in runs):
            sentence = f"There is no answer yet: a pilot must first measure the orders ({_progress(runs)})."
        return Answer(study, sentence, next_steps=_steps_while_unfinished(study, runs))

    definition = contents.definition(db, study)
    if definition.searches_for_order:
        reading = _read_search(db, study, metric)
    elif definition.sweep:
        reading = _read_sweep(db, study, runs, metric)
    else:
        reading = _read_orders(db, study, runs, metric)

    sentence = _summary(reading.questions) if reading.questions else reading.otherwise
    sentence += _other_findings(reading)
    finished = all(run.finished is not None for run in runs)
    if finished:
        next_steps = _steps_once_finished(db, study, runs, reading.questions)
    else:
        sentence = f"So far ({_progress(runs)}), {sentence}"
        next_steps = _steps_while_unfinished(study, runs)

    notes = [note for note in dict.fromkeys(reading.notes) if not _is_about_training_more(note)]
    return Answer(
        study,
        f"{sentence[0].upper()}{sentence[1:]}.",
        decided=finished and bool(reading.questions) and all(question.decided for question in reading.questions),
        intervals=reading.intervals,
        table=reading.table if reading.table.rows else None,
        caveats=[note for note in notes if note.kind == "caveat"],
        method=[note for note in notes if note.kind in ("finding", "legend")],
        advice=[note for note in notes if note.kind == "advice"],
        next_steps=next_steps,
    )


# Reading the tables of each kind of study


def _read_orders(db: Database, study: StudyRecord, runs: Sequence[RunRecord], metric: str | None) -> _Reading:
    verdict = build_table(db, "verdict", study.id, metric=metric)
    compare = build_table(db, "compare", study.id, metric=metric)
    questions, others = [], []
    for row in verdict.rows:
        if row["contrast"] == "ordered-shuffled":
            questions.append(_Question("ordered", "shuffled", row, _setup(row), _count(row, "seeds")))
        else:
            others.append(row)

    arms = {run.arm for run in runs}
    if "ordered" not in arms:
        reason = "this study has no ordered run, so it does not test order"
    elif "shuffled" not in arms:
        reason = "there is no shuffled baseline to compare with"
    elif any(run.finished is None for run in runs):
        reason = "no seed has finished both an ordered and a shuffled run"
    else:
        reason = "no ordered run can be paired with a shuffled one on the test split"
    scores = _main_scores(compare, runs)
    notes = [*_below_constant(compare), *verdict.notes, *_caveats(compare)]
    return _Reading(questions, reason + _range_of_scores(scores), scores, verdict.intervals, notes, others)


def _below_constant(compare: Table) -> list[Note]:
    """Say so if the models have learnt too little for a difference between them to mean much."""
    constants = [row["mean"] for row in compare.rows if row["arm"] == "constant"]
    if len(constants) != 1 or not isinstance(constants[0], float):  # runs of unlike languages or tasks have several
        return []
    for arm in ("ordered", "shuffled"):
        means = [row.get("mean") for row in compare.rows if row["arm"] == arm and row["measure"] == "score"]
        best = max((mean for mean in means if isinstance(mean, float)), default=None)
        if best is not None and best < constants[0] + _LEAST_LEAD:
            text = (
                f"The {arm} runs score {points(best, 1)} at best, and a constant prediction scores "
                f"{points(constants[0], 1)}, so they have learnt little."
            )
            return [Note("caveat", text)]
    return []


def _read_search(db: Database, study: StudyRecord, metric: str | None) -> _Reading:
    verdict = build_table(db, "verdict", study.id, metric=metric)
    candidates = build_table(db, "search", study.id)
    searches = searches_of(db, [study.id])
    winners = [",".join(search.winner) for search in searches if search.winner]
    winner = f"the search's winner {winners[0]}" if len(winners) == 1 else "the search's winner"
    questions = []
    for row in verdict.rows:
        if row["contrast"] == "winner-shuffled":
            questions.append(_Question(winner, "shuffled", row, _setup(row), _count(row, "seeds")))
        elif row["contrast"] == "ordered-shuffled":
            questions.append(_Question("ordered", "shuffled", row, _setup(row), _count(row, "seeds")))

    notes = [*verdict.notes, *candidates.notes]
    if winners:
        otherwise = f"the search chose {some(winners)} by validation score, which is not tested against shuffled yet"
    elif all(search.tied for search in searches):
        otherwise = "the search has no winner, because all orders had the same validation score in every round"
    else:
        otherwise = "the search has not chosen an order"
    best_first = sorted(candidates.rows, key=lambda row: not row["winner"])
    table = _excerpt(candidates, best_first[:_MOST_CANDIDATES], candidates.columns)
    return _Reading(questions, otherwise, table, verdict.intervals, notes)


def _read_sweep(db: Database, study: StudyRecord, runs: Sequence[RunRecord], metric: str | None) -> _Reading:
    sweep = build_table(db, "sweep", study.id, metric=metric)
    definition = contents.definition(db, study)
    confirmed_arms = {run.arm for run in runs if run.finished is not None and run.seed not in definition.seed_range}
    chosen = [row for row in sweep.rows if row["chosen"]]

    def values(row: Row) -> str:
        return assignment_line({name: row[name] for name in definition.sweep})

    questions, intervals = [], []
    for row in sorted(chosen, key=lambda row: row["arm"] != "ordered"):
        if row.get("verdict") is None:
            continue
        subject = f"{row['arm']} at its best {values(row)}"
        untested = definition.chooses_values and not {row["arm"], "shuffled"} <= confirmed_arms
        questions.append(_Question(subject, "tuned shuffled", row, _setup(row), _count(row, "tested_seeds"), untested))
        if row["low"] is not None:
            name = f"{_setup(row)} {row['arm']} − tuned shuffled".strip()
            low, estimate, high = _number(row, "low"), _number(row, "estimate"), _number(row, "high")
            intervals.append(Interval(name, low, estimate, high, row["verdict"] in _CONCLUSIVE))

    best = [f"{values(row)} for {_setup(row)} {row['arm']}".replace("  ", " ") for row in chosen]
    if best:
        otherwise = f"the best values by validation score are {some(best, 3)}, and no difference between them is tested"
    else:
        otherwise = "the sweep has not chosen its values"
    columns = [column for column in sweep.columns if column.key not in ("chosen", "sentence", "corrected_p")]
    table = _excerpt(sweep, chosen, columns)
    if confirmed_arms and definition.chooses_values:
        table.title += ", on the seeds that chose them"
    return _Reading(questions, otherwise, table, intervals, sweep.notes)


def _main_scores(compare: Table, runs: Sequence[RunRecord]) -> Table:
    """Keep the rows of the table `compare` that matter most. An arm with many orders is shown by their mean alone."""
    has_mean = {row["arm"] for row in compare.rows if not row.get("runs")}
    many_orders = len({run.order for run in runs if run.arm == "ordered"}) > _MOST_ORDERS
    rows = []
    for row in compare.rows:
        is_one_of_many = many_orders and row["arm"] in has_mean and bool(row.get("runs"))
        if row["arm"] != "constant" and not is_one_of_many:
            rows.append(row)
    return _excerpt(compare, rows, [column for column in compare.columns if column.key != "examples"])


def _excerpt(table: Table, rows: Sequence[Row], columns: Sequence[Column]) -> Table:
    """Return some rows of a table without standard deviations, which a reader would take for intervals."""
    plain_columns = [column._replace(spread="") for column in columns]
    return replace(table, columns=plain_columns, rows=[dict(row) for row in rows], notes=[], rules=set())


def _caveats(table: Table) -> list[Note]:
    return [note for note in table.notes if note.kind == "caveat"]


def _setup(row: Row) -> str:
    return str(row.get("setup") or "")


def _number(row: Row, key: str) -> float:
    return float(row.get(key) or 0)


def _count(row: Row, key: str) -> int:
    return int(row.get(key) or 0)


# Wording the sentence. Each part begins in lower case and has no full stop, so that parts can be joined.


def _progress(runs: Sequence[RunRecord]) -> str:
    done = sum(run.finished is not None for run in runs)
    parts = [f"{done:,} of {counted(len(runs), 'run')} done"]
    for status in ("failed", "stopped", "interrupted"):
        number = sum(run.status == status for run in runs)
        if number:
            parts.append(f"{number:,} {status}")
    return ", ".join(parts)


def _summary(questions: Sequence[_Question]) -> str:
    if len(questions) == 1:
        return _one_answer(questions[0])
    parts = []
    for question in questions[:3]:
        answer = _one_answer(question)
        parts.append(f"for {question.setup}, {answer}" if question.setup else answer)
    if len(questions) > 3:
        rest = questions[3:]
        decided = sum(question.decided for question in rest)
        parts.append(f"of {counted(len(rest), 'further comparison')}, {decided} decided")
    return "; ".join(parts)


def _one_answer(question: _Question) -> str:
    row = question.row
    if row["verdict"] == "no verdict":
        return _without_verdict(question)
    if row["verdict"] in ("better", "worse"):
        opening = f"clearly {row['verdict']}"
    elif row["verdict"] == "inconclusive":
        opening = "no clear difference"
    else:
        opening = str(row["verdict"])
    details = [f"from {_side(_number(row, 'low'))} to {_side(_number(row, 'high'))}", counted(question.seeds, "seed")]
    if row["collapsed"]:
        details.append(f"{counted(_count(row, 'collapsed'), 'collapsed run')} left out")
    return f"{opening}: {_difference(question)} ({'; '.join(details)})"


def _without_verdict(question: _Question) -> str:
    collapsed = _count(question.row, "collapsed")
    if collapsed:
        return f"no verdict: {counted(collapsed, 'run')} collapsed to a constant prediction, which leaves too few"
    if question.on_choosing_seeds:
        opening = "no verdict until unused seeds test the chosen values"
    elif question.seeds < FEWEST_SEEDS:
        opening = "too few seeds for a verdict"
    else:
        opening = "too few test documents for a verdict"
    return f"{opening}: {_difference(question)} on {counted(question.seeds, 'seed')}, which may be chance"


def _difference(question: _Question) -> str:
    estimate = _number(question.row, "estimate")
    if estimate == 0:
        return f"{question.subject} scores the same as {question.baseline}"
    side = "above" if estimate > 0 else "below"
    return f"{question.subject} scores {_size(estimate)} points {side} {question.baseline}"


def _side(difference: float) -> str:
    return f"{_size(difference)} {'below' if difference < 0 else 'above'}"


def _size(difference: float) -> str:
    """Write a difference in points. One that would round to zero gets a second decimal."""
    return points(abs(difference), 1 if abs(difference) >= 0.0005 else 2)


def _other_findings(reading: _Reading) -> str:
    """Add how several orders compare, and what else is clear, so that no finding hides behind "no clear difference"."""
    is_clear = any(question.row["verdict"] in _CONCLUSIVE for question in reading.questions)
    found: list[str] = []
    for row in reading.other_contrasts:
        place = f" for {_setup(row)}" if _setup(row) else ""
        if row["verdict"] == "differ":
            found.insert(0, f"some orders clearly beat others{place}")
        elif row["verdict"] in _CONCLUSIVE and not is_clear:
            found.append(f"{row['name']}{place} is a clear {signed_points(_number(row, 'estimate'), 1)}")
    if found:
        return f", {'and' if is_clear else 'but'} {some(found, 2)}"
    between_orders = [row["verdict"] for row in reading.other_contrasts if row["contrast"] == "orders"]
    if set(between_orders) == {"inconclusive"}:
        return ", and no order clearly beats another"
    return ""


def _range_of_scores(table: Table) -> str:
    rows = [row for row in table.rows if row["measure"] == "score" and row.get("mean") is not None]
    if not rows:
        return ""
    if len(rows) == 1:
        seeds = counted(_count(rows[0], "seeds"), "seed")
        return f": {rows[0]['name']} scores {points(_number(rows[0], 'mean'), 1)} in test {table.metric} ({seeds})"
    means = [_number(row, "mean") for row in rows]
    return f": the runs score from {points(min(means), 1)} to {points(max(means), 1)} in test {table.metric}"


# What to do next


def _is_about_training_more(note: Note) -> bool:
    """The sentence and the next steps already say what a table's note says about adding seeds or resuming."""
    return any(isinstance(fix, AddSeeds) or _resumes(fix) for fix in note.fixes)


def _resumes(fix: Fix) -> bool:
    return isinstance(fix, RunCommand) and fix.name == "resume"


def _steps_while_unfinished(study: StudyRecord, runs: Sequence[RunRecord]) -> list[Note]:
    if all(run.finished is not None or run.status in ACTIVE for run in runs):
        return []
    return [Note("advice", "", RunCommand("resume", study=study.id, purpose="To train the remaining runs"))]


def _steps_once_finished(
    db: Database, study: StudyRecord, runs: Sequence[RunRecord], questions: Sequence[_Question]
) -> list[Note]:
    arms = {run.arm for run in runs}
    if "ordered" in arms and "shuffled" not in arms:
        return [Note("advice", "", AddArms(("shuffled",), purpose="To compare with a baseline"))]
    undecided = [question for question in questions if not question.decided]
    if not undecided:
        return []
    unconfirmed = any(question.on_choosing_seeds and question.row["p"] is None for question in undecided)
    if not unconfirmed:
        reason = reason_to_stop(db, study.id)
        if reason:
            return [Note("advice", f"No further seeds are advised for this study, because {reason}.")]
    tested_seeds = 0 if unconfirmed else min(question.seeds for question in undecided)
    at_once = max(1, FEWEST_ADVISED - tested_seeds)
    fix = AddSeeds(f"{at_once}..{MOST_FURTHER_SEEDS}", study.id, purpose="To train more seeds until it is decided")
    return [Note("advice", "", fix)]
