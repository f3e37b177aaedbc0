"""The demo corpus that ships with the package."""

from pathlib import Path

from framing.data.corpus import DEMO
from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES
from framing.data.parsing.raw_table import Reading
from framing.data.parsing.report import Report
from framing.data.readers import delimited

NOTICE = "The demo corpus is model-written and model-labelled: it is for trying the tool, not for findings."


def recognises(source: str) -> bool:
    return source == DEMO


def read(source: str, options: ReadOptions, report: Report) -> Reading:
    files = sorted((Path(__file__).parent.parent / "demo").glob("*.tsv"))
    tables = [table for file in files for table in delimited.read(file, ReadOptions(), report)]
    return Reading(tables, FRAMES, "multi-label", NOTICE)
