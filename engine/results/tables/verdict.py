"""Does order matter? Each contrast with its interval, its corrected p and a plain sentence."""

from collections.abc import Sequence

import numpy as np

from framing.data.wording import counted
from framing.engine.results.caveats import apart, flags
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.by_seed import constant_for, mean
from framing.engine.results.statistics.contrasts import contrasts
from framing.engine.results.statistics.significance import ALPHA, FEWEST_SEEDS, Finding, corrected, judge, orders_differ
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import SEEDS, Row, assemble, finished_orders, ordered_cohorts

_COLUMNS = [
    Column("name", "Contrast"),
    Column("sentence", "Verdict"),
    Column("corrected_p", "p (Holm)", "p"),
    Column("estimate", "Estimate", "difference"),
    Column("low", "95% from", "difference"),
    Column("high", "to", "difference"),
    Column("p", "p", "p"),
    SEEDS,
]
_NOTHING_CONCLUSIVE = "In short, no contrast is conclusive: seeds and test documents could explain each difference."
_ORDERS_DIFFER = (
    "Some orders beat others on this test set, by more than the seeds explain; other documents may rank them "
    "otherwise. The table ranking lists them."
)
_HOW_TO_READ = (
    "Intervals cover the noise of both the seeds and the test documents, and are not corrected. The verdict follows "
    "Holm's p over all contrasts shown, at 0.05. Inconclusive does not mean that there is no effect."
)


def verdict(selection: Selection) -> Table:
    cohorts = [cohort for cohort in ordered_cohorts(selection) if cohort.tested]
    found: list[tuple[Cohort, Finding]] = []
    closing: dict[Cohort, list[Row]] = {}
    notes: list[str] = []
    for cohort in cohorts:
        orders, seeds = finished_orders(selection, cohort)
        stated = list(contrasts(cohort, orders))
        found += [(cohort, finding) for finding in judge(cohort, stated, selection.metric)]
        closing[cohort] = _between_orders(selection, cohort, orders, seeds)
        for missing in (contrast for contrast in stated if not contrast.seeds):
            selection.remark(missing.withheld or f"No seed has finished all runs of {missing.title} yet.")
        notes += [_levels(selection, cohort, orders, seeds, named=len(cohorts) > 1), *_undeclared_parallel(cohort)]
    findings = corrected([finding for _, finding in found])
    sections = [
        (cohort.name, [_row(f) for (of, _), f in zip(found, findings, strict=True) if of is cohort] + closing[cohort])
        for cohort in cohorts
    ]
    opening = flags(selection.loader, (c for cohort in cohorts for c in cohort.configurations.values()))
    if any(finding.seeds < FEWEST_SEEDS for finding in findings):
        opening.append(f"No verdict is possible below {FEWEST_SEEDS} seeds. Launch the study again with --seeds 5.")
    if findings and any(run.finished is None for run in selection.runs):
        opening.append("Provisional: runs are unfinished. Stopping a study when its verdict pleases invalidates it.")
    if any(finding.p is not None for finding in findings):
        differ = any(row["verdict"] == "differ" for rows in closing.values() for row in rows)
        opening = [_in_short(findings, differ), *opening, _HOW_TO_READ]
    title = f"Does order matter? Contrasts in test {selection.metric_title}"
    return assemble("verdict", title, _COLUMNS, sections, [*opening, *notes, *apart(selection.loader, cohorts)])


def _in_short(findings: Sequence[Finding], orders_do_differ: bool) -> str:
    conclusive = [f"{f.contrast.title}: {f.verdict}" for f in findings if f.verdict in ("better", "worse")]
    answer = f"In short, these are conclusive. {'; '.join(conclusive)}." if conclusive else _NOTHING_CONCLUSIVE
    return f"{answer} {_ORDERS_DIFFER}" if orders_do_differ else answer


def _row(finding: Finding) -> Row:
    shown = ("verdict", "sentence", "estimate", "low", "high", "p", "corrected_p", "seeds", "df")
    return {
        "contrast": finding.contrast.key,
        "name": finding.contrast.title,
        **{name: getattr(finding, name) for name in (*shown, "seed_variance", "document_variance")},
    }


def _mean_score(selection: Selection, cohort: Cohort, configuration: Configuration, seed: int) -> float:
    scores = configuration.outcomes[seed].scores("test", selection.metric)
    return mean(scores[language] for language in cohort.tested)


def _between_orders(
    selection: Selection, cohort: Cohort, orders: Sequence[Configuration], seeds: Sequence[int]
) -> list[Row]:
    if len(orders) < 2 or len(seeds) < FEWEST_SEEDS:
        return []
    p = orders_differ(np.array([[_mean_score(selection, cohort, order, seed) for order in orders] for seed in seeds]))
    word, opening = ("differ", "They differ") if p <= ALPHA else ("inconclusive", "Inconclusive")
    selection.remark("Whether the orders differ is a permutation test within seeds. It speaks for this test set only.")
    sentence = f"{opening}: {counted(len(orders), 'order')}, {counted(len(seeds), 'seed')}"
    name = "orders against each other"
    return [{"contrast": "orders", "name": name, "verdict": word, "sentence": sentence, "p": p, "seeds": len(seeds)}]


def _levels(
    selection: Selection, cohort: Cohort, orders: Sequence[Configuration], seeds: Sequence[int], named: bool
) -> str:
    constant = constant_for(orders[0], selection.metric)
    ordered, floor = (
        100 * mean(_mean_score(selection, cohort, c, seed) for c in configurations for seed in seeds)
        for configurations in (orders, [constant])
    )
    where = f" in {cohort.name}" if named else ""
    return f"Over all trained languages{where}, ordered scores {ordered:.1f} and a constant prediction {floor:.1f}."


def _undeclared_parallel(cohort: Cohort) -> list[str]:
    documents = [d for d in cohort.eval_set.splits["test"].documents if d.language in cohort.tested and d.group is None]
    if not documents or len({document.id for document in documents}) > 0.75 * len(documents):
        return []
    return [
        "Test ids repeat across languages. If those documents are translations of each other, the intervals are too "
        "narrow: launch with --set group_column=id."
    ]
