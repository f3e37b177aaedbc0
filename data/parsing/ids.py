"""A document's id: checked where the source gives one, and made where it does not."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from framing.data.corpus import SPLITS
from framing.data.options import ReadOptions
from framing.data.parsing.records import Record
from framing.data.parsing.report import Report
from framing.data.wording import quote


def each_has_its_own_id(records: Sequence[Record]) -> bool:
    ids = {record.id for record in records}
    return len(ids) == len(records) and "" not in ids


def check_ids(records: Sequence[Record], options: ReadOptions, report: Report) -> None:
    first: dict[tuple[str, str], Record] = {}
    for record in records:
        if record.id and (earlier := first.setdefault((record.language, record.id), record)) is not record:
            same = (earlier.text, earlier.split) == (record.text, record.split)
            if same and (options.join_labels or options.deduplicate):
                continue
            fix = "Give each document of a language its own id, or make new ids with --set id_column=none."
            fix += " If each row gives one of its labels, use --set join_labels=true." * same
            report.fault("repeated id", record.place, f"the id {quote(record.id)} is also at {earlier.place}. {fix}")


def make_missing_ids(records: Sequence[Record], *, by_content: bool) -> None:
    """Ids from the content survive reordering and added rows. Row numbers let predictions be joined to their file."""
    missing = [(number, record) for number, record in enumerate(records, 1) if not record.id]
    taken = {record.id for record in records} if missing else set()
    seen: Counter[str] = Counter()
    # Training rows go first, so that a copy of one in the test set cannot change its id.
    for number, record in sorted(missing, key=lambda pair: SPLITS.index(pair[1].split)):
        content = f"{record.language}\n{record.text}".encode(errors="replace")
        stem = hashlib.sha256(content).hexdigest()[:12] if by_content else str(number)
        seen[stem] += 1 + (stem in taken)
        record.id = stem if seen[stem] == 1 else f"{stem}-{seen[stem]}"
