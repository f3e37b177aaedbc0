"""A document's id: checked where the source gives one, and made where it does not."""

import hashlib

from framing.data.corpus import SPLITS
from framing.data.options import ReadOptions
from framing.data.parsing.records import Records
from framing.data.parsing.report import Report
from framing.data.wording import quote


def each_has_its_own_id(records: Records) -> bool:
    ids = set(records.ids)
    return len(ids) == len(records) and "" not in ids


def check_ids(records: Records, options: ReadOptions, report: Report) -> None:
    first: dict[tuple[str, str], int] = {}
    for index, (language, id_) in enumerate(zip(records.languages, records.ids, strict=True)):
        if id_ and (earlier := first.setdefault((language, id_), index)) != index:
            same = all(column[earlier] == column[index] for column in (records.texts, records.splits))
            if same and (options.join_labels or options.deduplicate):
                continue
            cause = f"the id {quote(id_)} is also at {records.place(earlier)}."
            fix = "Give each document of a language its own id, or make new ids with --set id_column=none."
            fix += " If each row gives one of its labels, use --set join_labels=true." * same
            report.fault("repeated id", records.place(index), f"{cause} {fix}")


def make_missing_ids(records: Records, *, by_content: bool) -> None:
    """Ids from the content survive reordering and added rows. Row numbers let predictions be joined to their file."""
    missing = [index for index, id_ in enumerate(records.ids) if not id_]
    taken = set(records.ids) if missing else set()
    seen: dict[str, int] = {}
    # Training rows go first, so that a copy of one in the test set cannot change its id.
    for index in sorted(missing, key=lambda index: SPLITS.index(records.splits[index])):
        content = f"{records.languages[index]}\n{records.texts[index]}".encode(errors="replace")
        stem = hashlib.sha256(content).hexdigest()[:12] if by_content else str(index + 1)
        number = seen[stem] = seen.get(stem, 0) + 1 + (stem in taken)
        records.ids[index] = stem if number == 1 else f"{stem}-{number}"
