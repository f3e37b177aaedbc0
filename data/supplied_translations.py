"""Reads a file of translations that the user supplies in place of a translation model.

A variety is a language tag that keeps any script or region, such as de, sr-Latn or zh-TW.
"""

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import columns_named, find_column, find_texts, has_column
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.records import text_fault
from framing.data.parsing.report import Report
from framing.data.readers import read_source
from framing.data.varieties import find_variety
from framing.data.wording import quote

_DEFAULTS = ReadOptions()


def load_translations(path: str, *, of_pair: bool = False) -> dict[tuple[str, str, str], str]:
    """Return the translations, keyed by the original's variety, the original's id and the target variety.

    A variety that the file does not give is "". With `of_pair`, the second texts of sentence pairs are read.
    """
    report = Report(path)
    translations: dict[tuple[str, str, str], str] = {}
    for table in read_source(path, _DEFAULTS, report).tables:
        columns = _translation_columns(table, of_pair=of_pair)
        for number, row in table.rows:
            place = table.place(number)
            id_, text, *languages = ("" if column is None else cell_text(row[column]) for column in columns)
            fault = text_fault(text)
            if fault:
                report.fault(fault[0], place, fault[1])
            codes = [find_variety(language) if language else "" for language in languages]
            for language, code in zip(languages, codes, strict=True):
                if code is None:
                    report.fault("unknown language", place, f"{quote(language)} is not a known language. Use its code.")
            if not id_:
                report.fault("empty id", place, "the id is empty. Give the id of the original.")
            elif translations.setdefault((codes[0] or "", id_, codes[1] or ""), text) != text:
                advice = "Remove one, or tell them apart with the columns language and target."
                report.fault("repeated id", place, f"the id {quote(id_)} has another translation above. {advice}")
    report.raise_faults()
    if not translations:
        raise InputError(f"{path} has no translations. It needs a row for each, with the columns id and text.")
    return translations


def _translation_columns(table: RawTable, *, of_pair: bool) -> tuple[int | None, ...]:
    """Return the columns of the id, the translation, the original's language and the target language."""

    def named(*names: str) -> int | None:
        return next((column for name in names for column in columns_named(table, name)), None)

    text, pair = named("translation"), named("translation_pair")
    if text is None and has_column(table, "text", _DEFAULTS):
        text, pair = find_texts(table, _DEFAULTS)
    id_ = find_column(table, "id", _DEFAULTS)
    if id_ is None or text is None:
        raise InputError(f"{table.origin} needs the columns id and text: the original's id, and its translation.")
    if of_pair and pair is None:
        raise InputError(f"{table.origin} needs a column text_pair, with the translation of each pair's second text.")
    language = named("source_language", "source_lang", "language", "lang")
    return id_, pair if of_pair else text, language, named("target", "target_language", "target_lang")
