"""What the tables that test contrasts have in common."""

from collections.abc import Sequence

from framing.engine.results.caveats import flags
from framing.engine.results.searches import searches_of
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.significance import ALPHA, Finding, corrected, look_penalty
from framing.engine.results.table import Column, Interval, Table
from framing.engine.results.tables.layout import SEEDS, Row
from framing.engine.store.pairing import earlier_look
from framing.engine.study.definition import FEWEST_SEEDS

FINDING_COLUMNS = [
    Column("sentence", "Verdict"),
    Column("corrected_p", "p (Holm)", "p"),
    Column("estimate", "Estimate", "difference"),
    Column("low", "95% from", "difference"),
    Column("high", "to", "difference"),
    Column("p", "p", "p"),
    SEEDS,
]
_FIELDS = ("verdict", "sentence", "estimate", "low", "high", "p", "corrected_p", "seeds", "df")
_HOW_TO_READ = (
    "Intervals cover the noise of both the seeds and the test documents, and are not corrected. The verdict follows "
    "Holm's p over all contrasts shown, at 0.05. Inconclusive does not mean that there is no effect."
)


def looks(selection: Selection) -> int:
    return max((study.looks for study in selection.studies), default=1)


def margin(selection: Selection) -> float:
    """The strictest that a run states, or 0."""
    return min(filter(None, (selection.loader.setup(run).settings.margin for run in selection.runs)), default=0)


def concluded(selection: Selection, findings: Sequence[Finding]) -> list[Finding]:
    return corrected(findings, looks(selection), margin(selection))


def finding_row(selection: Selection, finding: Finding) -> Row:
    fields = {name: getattr(finding, name) for name in (*_FIELDS, "seed_variance", "document_variance")}
    return fields | {"looks": looks(selection)}


def with_intervals(table: Table) -> Table:
    """Each is named by the columns before its verdict."""
    names = [column.key for column in table.columns[: table.columns.index(FINDING_COLUMNS[0])]]
    for row in table.rows:
        if len(ends := [v for key in ("low", "estimate", "high") if isinstance(v := row.get(key), float)]) == 3:
            name, conclusive = " ".join(str(row[key]) for key in names), row["verdict"] in ("better", "worse")
            table.intervals.append(Interval(name, ends[0], ends[1], ends[2], conclusive))
    return table


def finding_notes(selection: Selection, findings: Sequence[Finding]) -> list[str]:
    notes = flags(selection.loader, selection.finished)
    if any(finding.seeds < FEWEST_SEEDS for finding in findings):
        lacking = 5 - min(finding.seeds for finding in findings)
        notes.append(
            f"No verdict is possible below {FEWEST_SEEDS} seeds. `framing-tui add-seeds {lacking}` makes it 5."
        )
    if findings and any(run.finished is None for run in selection.runs):
        notes.append("Provisional: runs are unfinished. Stopping a study when its verdict pleases invalidates it.")
    if any(finding.p is not None for finding in findings):
        notes += [*_look_notes(selection), _HOW_TO_READ]
    notes += dict.fromkeys(note for finding in findings for note in _undeclared_parallel(finding.contrast))
    return notes


def _look_notes(selection: Selection) -> list[str]:
    if (count := looks(selection)) > 1:
        return [
            f"This study was extended: seeds were added after a verdict could be seen, so this is look {count}. "
            f"The corrected p is multiplied by {look_penalty(count)} for that. Report the extension with the result."
        ]
    db = selection.loader.db
    return [
        f"Study {earlier[0]} had finished {earlier[1]} of these seeds before study {study.id} was launched. If its "
        f"verdict led to more seeds, this is a second look, which is not corrected for here: ask for a corrected p "
        f"under {ALPHA / look_penalty(2):.4f}."
        for study in selection.studies
        if (earlier := earlier_look(db, study.id, FEWEST_SEEDS))
        # A search is tested on seeds of its own, which only an earlier search can have looked at.
        and (searches_of(db, [earlier[0]]) or not searches_of(db, [study.id]))
    ]


def _undeclared_parallel(contrast: Contrast) -> list[str]:
    languages, split = {name for _, name in contrast.weights}, next(iter(contrast.weights))[0].outcome.eval_set.splits
    documents = [d for d in split["test"].documents if d.language in languages and d.group is None]
    if not documents or len({document.id for document in documents}) > 0.75 * len(documents):
        return []
    return [
        "Test ids repeat across languages. If those documents are translations of each other, the intervals are too "
        "narrow: launch with --set group_column=id."
    ]
