"""Lays out the columns of the History pane, and words each line's cells and its description beneath the list.

A line is a study's heading, a configuration with all its seeds, or one seed. An `Entry` holds a line's ids, and a
`StudyLine` or `RunLine` holds its content.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.text import Text
from textual.theme import Theme

from framing.data.wording import counted, points, signed_points, some
from framing.engine.services.history import Entry, Mean, RunLine, Standing, StudyLine
from framing.engine.store.records import RunRecord, Status
from framing.engine.study.steps import PILOT_SEED
from framing.tui.colours import sign_colour
from framing.tui.text import one_line, status_text
from framing.tui.widgets.grid import Grid, GridColumn

_MOST_URGENT_FIRST: tuple[Status, ...] = ("running", "queued", "failed", "interrupted", "stopped")
_WIDE_LIST = 110
"""A list that is at least this many characters wide gets wider gaps, and room for the longest status."""
_NARROWEST_NAME = 30
_WIDEST_SETTING = 24
_NARROWEST_TAGS = 14
_SPREAD_WIDTH = len(" ±0.5")


@dataclass
class Figures:
    """Holds the lines' scores and settings, which take longer to read than the lines and so arrive later."""

    standings: dict[Entry, Standing] = field(default_factory=dict)
    """Each line's scores, averaged over its finished seeds."""
    settings: dict[str, dict[Entry, str]] = field(default_factory=dict)
    """Each setting in which the lines differ, with each line's value."""
    best: frozenset[Entry] = frozenset()
    """The line with the highest validation score in each study."""


class LineState(NamedTuple):
    """Holds what the user has done to a line in the list: unfolded it, marked its runs, or made it the baseline."""

    unfolded: bool
    marked_runs: int
    is_baseline: bool


def columns(width: int, figures: Figures, most_runs: int) -> tuple[dict[str, GridColumn], int]:
    """Return the columns, under the names by which they sort, and the gap between them.

    A column of numbers is as wide as its longest, and is shown whole or not at all. The name takes what is left.
    `most_runs` is the number of runs in the largest study.
    """
    wide = width >= _WIDE_LIST
    gap = Grid.GAP if wide else 1
    status_width = max(len(f"▶ {most_runs}/{most_runs}"), len("! interrupted" if wide else "■ stopped"))
    scores = [mean for standing in figures.standings.values() for mean in (standing.validation, standing.test) if mean]
    differences = [standing.difference for standing in figures.standings.values() if standing.difference]
    # A score may have one sign before it: ★ for the best line, or ! for a run that predicted a constant.
    score_width = 1 + max([len("00.0"), *(len(points(mean.value, 1)) for mean in scores)]) + _SPREAD_WIDTH
    difference_width = max([len("+00.0"), *(len(signed_points(mean.value, 1)) for mean in differences)]) + _SPREAD_WIDTH
    others = {
        "status": GridColumn("Done", status_width),
        "validation": GridColumn("Validation", score_width, right=True),
        "test": GridColumn("Test" + " " * _SPREAD_WIDTH, score_width, right=True),
        "difference": GridColumn("Δ shuffled", difference_width, right=True),
    }
    for name, values in figures.settings.items():
        others[name] = _setting_column(name, set(values.values()))

    # The name gets the room that the other columns leave, up to 50 characters or half of the list if that is more.
    # Tags get the rest if it is enough. If it is not, they are left out and the name takes it all.
    room = width - 3 - gap - sum(column.width + gap for column in others.values())
    narrowest = min(_NARROWEST_NAME, max(12, width - 55))
    name_width = max(narrowest, min(room, max(50, width // 2)))
    spare = room - name_width - gap
    if spare >= _NARROWEST_TAGS:
        others["tags"] = GridColumn("Tags and notes", spare)
    else:
        name_width = max(name_width, room)
    return {"name": GridColumn("Name", name_width), **others}, gap


def _setting_column(name: str, values: set[str]) -> GridColumn:
    """Make a setting's column. Numbers are never cut. Long text is, but the line's description shows it whole."""
    longest = max(one_line(_short(name, value)).cell_len for value in values)
    if any(_is_number(value) for value in values):
        return GridColumn(name, max(len(name), longest), right=True)
    return GridColumn(name, max(len(name), min(longest, _WIDEST_SETTING)))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _short(name: str, value: str) -> str:
    """Return a setting's value for its column. A model loses its owner or folder, so org/name becomes name."""
    return value.rstrip("/").rpartition("/")[2] if name.endswith("model") else value


def study_cells(line: StudyLine, unfolded: bool, name_width: int, theme: Theme) -> dict[str, Text]:
    study = line.study
    name = one_line(f"{'▾' if unfolded else '▸'} {study.id} · {study.name}", "bold")
    launched = time.strftime("  %d %b", time.localtime(study.created))
    if name.cell_len + len(launched) <= name_width:
        name = Text.assemble(name, (launched, "dim"))
    return {"name": _cut_between_words(name, name_width), "status": _progress(line.counts, theme)}


def run_cells(
    entry: Entry, line: RunLine, state: LineState, figures: Figures, name_width: int, theme: Theme
) -> dict[str, Text]:
    """Return the cells of a configuration's or a seed's line, by the names of their columns."""
    cells = {"name": _cut_between_words(_name(entry, line, state, figures, theme), name_width)}
    if entry.is_seed:
        cells["status"] = status_text(line.run.status, theme)
    elif line.run.seed == PILOT_SEED:
        cells["status"] = status_text(line.run.status, theme, "pilot")
    else:
        cells["status"] = _progress(Counter(run.status for run in line.runs), theme)
    notes = [run.notes for run in line.runs if run.notes]
    cells["tags"] = one_line(", ".join(dict.fromkeys([*_tags(line), *notes])))
    for name, values in figures.settings.items():
        cells[name] = one_line(_short(name, values.get(entry, "")))

    standing = figures.standings.get(entry)
    if standing is None:
        return cells
    if standing.validation:
        star = "★" if entry in figures.best else ""
        cells["validation"] = Text.assemble((star, theme.accent or ""), _score(standing.validation))
    if standing.test:
        warning = "!" if standing.collapsed else ""
        cells["test"] = Text.assemble((warning, theme.error or ""), _score(standing.test))
    if standing.difference:
        colour = sign_colour(standing.difference.value, theme.dark)
        value = signed_points(standing.difference.value, 1)
        cells["difference"] = Text.assemble(value, _spread(standing.difference), style=colour)
    return cells


def _name(entry: Entry, line: RunLine, state: LineState, figures: Figures, theme: Theme) -> Text:
    """Return a line's first cell: the signs for marks and folding, the words base, pin and note, and its name."""
    accent = theme.accent or ""
    name = Text()
    if state.marked_runs == 0:
        name.append(" ")
    else:
        name.append("●" if state.marked_runs == len(entry.runs) else "○", accent)
    if len(entry.runs) == 1:
        name.append("  ")
    else:
        name.append("▾ " if state.unfolded else "▸ ", "dim")
    if state.is_baseline:
        name.append("base ", accent)
    if any(run.pinned for run in line.runs):
        name.append("pin ", accent)
    if any(run.notes for run in line.runs):
        name.append("note ", accent)
    if entry.is_seed:
        name.append(f"  seed {line.run.seed}, run {line.run.id}")
    else:
        # A sweep names its runs by their settings, as in "replay=0.35". Drop those that a column shows already.
        in_columns = _assignments(entry, figures)
        words = [word for word in line.run.name.split() if word not in in_columns]
        name.append_text(one_line(" ".join(words) or line.run.name))
    return name


def _assignments(entry: Entry, figures: Figures) -> list[str]:
    """Return "name=value" for each of the line's settings that has a column."""
    return [f"{name}={values[entry]}" for name, values in figures.settings.items() if entry in values]


def _cut_between_words(name: Text, width: int) -> Text:
    """Shorten a name after a comma or a space, so that "replay=0.35" never reads as "replay=0.3".

    A short last word is kept, because it often tells names apart, as "(easiest-first)" does after a long order.
    """
    if name.cell_len <= width:
        return name
    tail = name[max(0, name.plain.rfind(" ")) :]
    if tail.cell_len >= width // 2:
        tail = Text()
    head = name.copy()
    head.truncate(max(1, width - 1 - tail.cell_len))
    end = max(head.plain.rfind(","), head.plain.rfind(" ")) + 1
    if end and (head.plain[-1].isdigit() or end > len(head.plain) // 2):
        head = head[:end]
    return Text.assemble(head, "…", tail)


def _tags(line: RunLine) -> list[str]:
    return list(dict.fromkeys(tag for run in line.runs for tag in run.tags))


def _progress(counts: Counter[Status], theme: Theme) -> Text:
    """Show how many runs are done, under the sign of the most urgent status among the others."""
    for status in _MOST_URGENT_FIRST:
        if counts[status]:
            return status_text(status, theme, f"{counts['done']}/{counts.total()}")
    return status_text("done", theme, str(counts.total()))


def _score(mean: Mean) -> Text:
    return Text.assemble(points(mean.value, 1), _spread(mean))


def _spread(mean: Mean) -> Text:
    """Format the standard deviation, padded to a fixed width. From 10 points up, there is no room for a decimal."""
    text = ""
    if mean.sd is not None:
        decimals = 1 if mean.sd < 0.0995 else 0  # 0.0995 would be rounded to 10.0 points
        text = f" ±{points(mean.sd, decimals)}"
    return Text(text.ljust(_SPREAD_WIDTH), "dim")


def describe_study(line: StudyLine) -> str:
    study = line.study
    states = ", ".join(f"{number:,} {status}" for status, number in line.counts.items() if number)
    launched = time.strftime("%Y-%m-%d %H:%M", time.localtime(study.created))
    parts = [f"Study {study.id}: {study.name}", states, launched, f"preset {study.preset}", study.source, study.notice]
    return " · ".join(part for part in parts if part)


def describe_runs(entry: Entry, line: RunLine, figures: Figures) -> str:
    """Describe a line of runs in one line of text. Errors and warnings come first, because the end may be cut off."""
    parts = list(dict.fromkeys(run.error for run in line.runs))
    standing = figures.standings.get(entry, Standing())
    if standing.collapsed:
        parts.append(f"! {counted(standing.collapsed, 'run')} predicted a constant")
    parts.append(line.drift)
    parts += [run.notes for run in line.runs]
    parts.append(f"{named_runs(line.runs).capitalize()}: {line.run.name}")
    if standing.metric_title != "micro-F1":
        parts.append(standing.metric_title)
    parts += [assignment for assignment in _assignments(entry, figures) if assignment not in line.run.name.split()]
    parts.append(", ".join(_tags(line)))
    if line.pruned == len(line.runs):
        parts.append("weights pruned")
    parts.append(line.run.model)
    return " · ".join(part for part in parts if part)


def named_runs(runs: tuple[RunRecord, ...]) -> str:
    """Return "run 3" or "runs 3, 6, 9"."""
    noun = "run" if len(runs) == 1 else "runs"
    return f"{noun} {some([run.id for run in runs], 5)}"
