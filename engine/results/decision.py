"""Decides whether a study that trains until its question is decided, as with `--seeds 5..20`, may stop."""

from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.statistics.power import lacks_test_documents
from framing.engine.results.statistics.significance import Finding
from framing.engine.results.tables.findings import margin
from framing.engine.results.tables.sweep import choices
from framing.engine.results.tables.verdict import judged
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.study.definition import FEWEST_SEEDS


def reason_to_stop(db: Database, study_id: int) -> str:
    """Say why more seeds would not help, or return nothing while they may.

    The question is the verdict's first contrast for each system, or in a sweep each arm against tuned shuffled.
    """
    selection = Selection(db, reads.runs(db, study_id), TableOptions())
    with selection.loader:
        if contents.definition(db, selection.studies[0]).chooses_values:
            questions = findings = list(choices(selection).findings.values())
        else:
            parts = [part.findings for part in judged(selection) if part.findings]
            questions = [own[0] for own in parts]
            findings = [finding for own in parts for finding in own]
    tested = sum(finding.p is not None for finding in findings)
    reasons = [why_settled(question, tested, margin(selection)) for question in questions]
    if not reasons:
        return "it has no contrast to test"
    return " and ".join(dict.fromkeys(reasons)) if all(reasons) else ""


def why_settled(question: Finding, contrasts: int, margin: float) -> str:
    """Do the same for one question, which is tested together with so many `contrasts`."""
    if question.conclusive or question.within:
        return "its question is decided"
    if question.collapses.too_many:
        return "too many of its runs collapse"
    if question.seeds < FEWEST_SEEDS:
        return ""
    if question.p is None or lacks_test_documents(question, contrasts, margin):
        return "its test set is probably too small for more seeds to give a clear answer"
    return ""
