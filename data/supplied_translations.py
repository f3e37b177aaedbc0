"""Reading a file of translations."""

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import find_column, name_key
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.report import Report
from framing.data.parsing.row_faults import text_fault
from framing.data.readers import read_source
from framing.data.varieties import find_variety
from framing.data.wording import quote

_DEFAULTS = ReadOptions()


def load_translations(path: str) -> dict[tuple[str, str, str], str]:
    """Supplied translations by (the original's variety, id, target variety). A language not given is ""."""
    report = Report(path)
    translations: dict[tuple[str, str, str], str] = {}
    for table in read_source(path, _DEFAULTS, report).tables:
        columns = _translation_columns(table)
        for number, row in table.rows:
            place = table.place(number)
            id_, text, *languages = ("" if column is None else cell_text(row[column]) for column in columns)
            if fault := text_fault(text):
                report.bad_row(fault[0], place, fault[1])
            codes = [find_variety(language) if language else "" for language in languages]
            for language, code in zip(languages, codes, strict=True):
                if code is None:
                    report.fault("unknown language", place, f"{quote(language)} is not a known language. Use its code.")
            if not id_:
                report.fault("empty id", place, "the id is empty. Give the id of the original.")
            elif translations.setdefault((codes[0] or "", id_, codes[1] or ""), text) != text:
                fix = "Remove one, or tell them apart with the columns language and target."
                report.fault("repeated id", place, f"the id {quote(id_)} has another translation above. {fix}")
    report.raise_faults()
    if not translations:
        raise InputError(f"{path} has no translations. It needs a row for each, with the columns id and text.")
    return translations


def _translation_columns(table: RawTable) -> tuple[int | None, ...]:
    keys = [name_key(name) for name in table.columns]

    def named(*names: str) -> int | None:
        return next((keys.index(name) for name in names if name in keys), None)

    id_ = find_column(table, "id", _DEFAULTS)
    text = named("translation") if "translation" in keys else find_column(table, "text", _DEFAULTS)
    if id_ is None or text is None:
        raise InputError(f"{table.origin} needs the columns id and text: the original's id, and its translation.")
    language = named("source_language", "source_lang", "language", "lang")
    return id_, text, language, named("target", "target_language", "target_lang")
