"""History's columns, and what each line shows in them."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rich.text import Text
from textual.theme import Theme

from framing.data.wording import points, signed_points
from framing.engine.services.history import RunLine, StudyLine
from framing.engine.services.history_outline import Entry
from framing.engine.store.records import Status
from framing.tui.colours import sign_colour
from framing.tui.text import one_line, status_text
from framing.tui.widgets.grid import Grid, GridColumn

if TYPE_CHECKING:
    from framing.engine.services.standings import Mean, Standing

_MOST_URGENT: tuple[Status, ...] = ("running", "queued", "failed", "interrupted", "stopped", "done")
_LEAST_NAME, _WIDEST_NAME, _WIDEST_SETTING = 22, 48, 24


@dataclass
class Figures:
    """What takes longer to read than the lines do."""

    standings: dict[Entry, "Standing"] = field(default_factory=dict)
    settings: dict[str, dict[Entry, str]] = field(default_factory=dict)
    best: frozenset[Entry] = frozenset()
    """In each study, the line with the highest validation score."""


def columns(width: int, figures: Figures) -> tuple[dict[str, GridColumn], int]:
    """By what a click on each sorts by, and the gap between them. The name takes what the others leave."""
    gap = Grid.GAP if width >= 110 else 1
    shown = {
        "name": GridColumn("Name", _LEAST_NAME),
        "status": GridColumn("Seeds", 13 if width >= 110 else 7),
        "validation": GridColumn("Validation", 10, True),
        "test": GridColumn("Test     ", 10, True),
        "difference": GridColumn("Δ shuffled", 10, True),
    }
    for name, values in figures.settings.items():
        longest = max(one_line(_short(name, value)).cell_len for value in set(values.values()))
        shown[name] = GridColumn(name, max(len(name), min(longest, _WIDEST_SETTING)))
    spare = max(0, width - 3 - sum(column.width + gap for column in shown.values()))
    shown["name"] = GridColumn("Name", min(_LEAST_NAME + spare, _WIDEST_NAME))
    spare -= shown["name"].width - _LEAST_NAME
    return shown | ({"tags": GridColumn("Tags and notes", spare)} if spare >= 6 else {}), gap


def _short(name: str, value: str) -> str:
    return value.rstrip("/").rpartition("/")[2] if name.endswith("model") else value


def _progress(counts: Counter[Status], theme: Theme) -> Text:
    status: Status = next((status for status in _MOST_URGENT if counts[status]), _MOST_URGENT[-1])
    done, runs = counts["done"], counts.total()
    return status_text(status, theme, str(runs) if done == runs else f"{done}/{runs}")


def study_cells(line: StudyLine, unfolded: bool, theme: Theme) -> dict[str, Text]:
    study, counts = line
    launched = time.strftime("  %d %b", time.localtime(study.created))
    name = Text.assemble(one_line(f"{'▾' if unfolded else '▸'} {study.id} · {study.name}", "bold"), (launched, "dim"))
    return {"name": name, "status": _progress(counts, theme)}


def run_cells(
    entry: Entry, line: RunLine, sign: Text, is_baseline: bool, figures: Figures, theme: Theme
) -> dict[str, Text]:
    run, runs, accent = line.run, line.runs, theme.accent or ""
    flags = {"base": is_baseline, "pin": any(r.pinned for r in runs), "note": any(r.notes for r in runs)}
    name = Text(f"  seed {run.seed}, run {run.id}") if entry.is_seed else one_line(run.name)
    remarks = dict.fromkeys([*(tag for r in runs for tag in r.tags), *(r.notes for r in runs if r.notes)])
    cells = {
        "name": Text.assemble(sign, *((f"{flag} ", accent) for flag, holds in flags.items() if holds), name),
        "status": status_text(run.status, theme)
        if entry.is_seed
        else _progress(Counter(r.status for r in runs), theme),
        "tags": one_line(", ".join(remarks)),
        **{key: one_line(_short(key, values.get(entry, ""))) for key, values in figures.settings.items()},
    }
    if standing := figures.standings.get(entry):
        cells["validation"] = Text.assemble(("★" * (entry in figures.best), accent), _mean(standing.validation))
        cells["test"] = Text.assemble(("!" * bool(standing.collapsed), theme.error or ""), _mean(standing.test))
        if difference := standing.difference:
            cells["difference"] = _mean(difference, signed_points(difference.value, 1))
            cells["difference"].style = sign_colour(difference.value, theme.dark)
    return cells


def _mean(mean: "Mean | None", value: str = "") -> Text:
    if mean is None:
        return Text()
    spread = "" if mean.sd is None else f" ±{points(mean.sd, 1 if mean.sd < 0.0995 else 0)}"
    return Text.assemble(value or points(mean.value, 1), (f"{spread:<5}", "dim"))
