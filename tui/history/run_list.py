"""Studies that unfold into runs. It holds the ids of all lines, and the content of those near the screen."""

import time
from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.message import Message

from framing.data.wording import points
from framing.engine.services import history
from framing.engine.services.history import Entry, Query, RunLine, StudyLine
from framing.engine.store.database import Database
from framing.engine.store.history import Sort
from framing.engine.store.records import Status
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.text import one_line, status_text
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.grid import Grid, GridColumn

_RUNS_WHILE_TYPING = 200
"""The rest of a filter's matches are read when the list is entered or scrolled."""
_MOST_URGENT: tuple[Status, ...] = ("running", "queued", "failed", "interrupted", "stopped", "done")
_SORTS: dict[Sort, str] = {
    "newest": "Newest study",
    "score": "Validation F1, best first",
    "name": "Name",
    "arm": "Arm",
    "order": "Order",
    "seed": "Seed",
    "status": "Status",
    "model": "Model",
}
_COLUMNS: dict[str, tuple[GridColumn, int]] = {
    "newest": (GridColumn("Id", 7), 0),
    "name": (GridColumn("Name", 12), 0),
    "seed": (GridColumn("Seed", 4, True), 0),
    "status": (GridColumn("Status", 13), 0),
    "score": (GridColumn("Val F1", 6, True), 0),
    "tags": (GridColumn("Tags", 6), 70),
    "arm": (GridColumn("Arm", 20), 110),
    "model": (GridColumn("Model", 38), 150),
    "notes": (GridColumn("Notes", 30), 190),
}
"""Each with the least width of the list at which it is shown."""
Lines = dict[Entry, StudyLine | RunLine | None]
"""None for one that has been deleted."""


class RunList(Grid):
    BINDINGS: ClassVar = [
        action("space", "mark", "Mark", "Mark the run, or all of the study's, for the actions that take several."),
        action("u", "unmark", "Unmark", "Clear the marks."),
        action("s", "choose_sort", "Sort", "Choose what to sort by. The same again reverses it."),
        action("right", "unfold(True)", "Unfold", "Show the study's runs.", footer=False),
        action("left", "unfold(False)", "Fold", "Hide the study's runs.", footer=False),
    ]

    class Refreshed(Message):
        """The lines or the marks have changed."""

    def __init__(self, db: Database, background: Background) -> None:
        super().__init__(classes="box")
        self._db, self._background = db, background
        self.search = Query()
        self.entries: list[Entry] = []
        self.marked: dict[int, None] = {}
        self.baseline: int | None = None
        self._flipped: frozenset[int] = frozenset()
        self._lines: Lines = {}
        self._whole = True
        self._keys: list[str] = []
        self._loaded: Query | None = None

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.cursor] if self.entries else None

    @property
    def line(self) -> StudyLine | RunLine | None:
        return self._lines.get(self.entry) if self.entry else None

    def ask(self, **changes: Any) -> None:
        self.search, self._flipped = replace(self.search, **changes), frozenset()
        self._whole = self.has_focus
        self.reload()

    def reload(self) -> None:
        search, flipped, most = self.search, self._flipped, None if self._whole else _RUNS_WHILE_TYPING
        top, height = self.scroll_offset.y if search == self._loaded else 0, self.app.size.height

        def read() -> tuple[list[Entry], Lines]:
            entries = history.outline(self._db, search, flipped, most)
            return entries, self._content(entries[top : top + height])

        self._background.load(read, lambda found: self._present(search, *found))

    def _content(self, entries: list[Entry]) -> Lines:
        return {**dict.fromkeys(entries), **history.page(self._db, entries)}

    def _present(self, search: Query, entries: list[Entry], lines: Lines) -> None:
        same = (search, entries) == (self._loaded, self.entries) and lines.items() <= self._lines.items()
        self._lines = lines
        self.call_after_refresh(self._read_ahead)
        if same:
            return
        held = self.entry if search == self._loaded else None
        wanted = [entry for entry in (held, held and (held[0], None)) if entry and entry in entries]
        row, moved = entries.index(wanted[0]) if wanted else self.cursor if held else 0, search != self._loaded
        self.entries, self._loaded = entries, search
        self.on_resize()
        if row != self.cursor or moved:
            self.move_to(row)
        self.post_message(self.Refreshed())

    def on_focus(self) -> None:
        self._read_whole()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_after_refresh(self._read_ahead)
        if new_value:
            self._read_whole()

    def _read_whole(self) -> None:
        if not self._whole:
            self._whole = True
            self.reload()

    def _read_ahead(self) -> None:
        """Hold every screen that one key can reach, so that it is drawn once."""
        if self._background.busy("page"):
            return
        top, height, known = self.scroll_offset.y, self.app.size.height, self._lines
        near = self.entries[max(0, top - height) : top + 2 * height]
        wanted = {*near, *self.entries[:height], *self.entries[-height:], *self.entries[self.cursor :][:1]}

        def take(found: Lines) -> None:
            if known is self._lines:  # else a newer list has come
                self._lines = {entry: known[entry] for entry in wanted & known.keys()} | found
                if found.keys() & {self.entry, *self.entries[self.scroll_offset.y :][:height]}:
                    self._touch()
            self.call_later(self._read_ahead)

        if missing := list(wanted - known.keys()):
            self._background.load(lambda: self._content(missing), take, slot="page")

    def _touch(self) -> None:
        self.redraw()
        self.post_message(self.Refreshed())

    def on_resize(self) -> None:
        width = self.size.width
        shown = {key: column for key, (column, least) in _COLUMNS.items() if width >= least}
        if column := shown.get(self.search.sort):
            title = column.title + "▾▴"[self.search.reverse]
            shown[self.search.sort] = column._replace(title=title, width=max(column.width, len(title)))
        spare = max(0, width - 1 - sum(column.width + self.GAP for column in shown.values()))
        for key, more in (("name", spare - max(0, spare - 20) // 3), ("tags", max(0, spare - 20) // 3)):
            if key in shown:
                shown[key] = shown[key]._replace(width=shown[key].width + more)
        self._keys = list(shown)
        self.show(list(shown.values()), len(self.entries), self._cells_of)

    def _cells_of(self, row: int) -> list[Text]:
        if (line := self._lines.get(self.entries[row])) is None:
            self._read_ahead()
            return [Text("  …", "dim")]
        cells = self._study_cells(line, row) if isinstance(line, StudyLine) else self._run_cells(line)
        return [cells.get(key) or Text() for key in self._keys]

    def _is_unfolded(self, row: int) -> bool:
        return row + 1 < len(self.entries) and self.entries[row + 1][1] is not None

    def _study_cells(self, line: StudyLine, row: int) -> dict[str, Text]:
        study, counts = line
        launched = time.strftime("  %d %b", time.localtime(study.created))
        status: Status = next((status for status in _MOST_URGENT if counts[status]), _MOST_URGENT[-1])
        return {
            "newest": Text(f"{'▾' if self._is_unfolded(row) else '▸'} {study.id}", "bold"),
            "name": Text.assemble(one_line(study.name, "bold"), (launched, "dim")),
            "status": status_text(status, self.app.current_theme, f"{counts['done']}/{counts.total()}"),
        }

    def _run_cells(self, line: RunLine) -> dict[str, Text]:
        run, theme = line.run, self.app.current_theme
        flags = ["base"] * (run.id == self.baseline) + ["pin"] * run.pinned + ["note"] * bool(run.notes)
        return {
            "newest": Text.assemble((" ●" if run.id in self.marked else "  ", theme.accent or ""), str(run.id)),
            "name": Text.assemble(*((f"{flag} ", theme.accent or "") for flag in flags), one_line(run.name)),
            "seed": Text(str(run.seed)),
            "status": status_text(run.status, theme),
            "score": Text("" if line.score is None else points(line.score, 1)),
            "tags": one_line(",".join(run.tags)),
            "arm": one_line(run.arm),
            "model": one_line(run.model.rstrip("/").rpartition("/")[2], "dim"),
            "notes": one_line(run.notes, "dim"),
        }

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("mark", "unfold", "choose_sort"):
            return bool(self.entries)
        return bool(self.marked) if action == "unmark" else action != "slide"

    def action_unfold(self, unfold: bool | None = None) -> None:
        """None is whichever the study is not."""
        if not self.entry:
            return
        study, run = self.entry
        if unfold is None or unfold != (run is not None or self._is_unfolded(self.cursor)):
            self._flipped ^= {study}
            self.reload()

    def action_mark(self) -> None:
        if not self.entry:
            return
        (study, run), search = self.entry, self.search
        if run is None:
            self._background.perform(lambda: history.matching_runs(self._db, search, study), self._toggle_marks)
        else:
            self._toggle_marks([run])
            self.action_move(1)

    def _toggle_marks(self, runs: list[int]) -> None:
        if set(runs) <= self.marked.keys():
            for run in runs:
                del self.marked[run]
        else:
            self.marked |= dict.fromkeys(runs)
        self._touch()

    def action_unmark(self) -> None:
        self.marked = {}
        self._touch()

    def action_choose_sort(self) -> None:
        self.app.push_screen(Choose("Sort by", _SORTS, self.search.sort), self._sort_by)

    def on_grid_header_clicked(self, message: Grid.HeaderClicked) -> None:
        self._sort_by(next((sort for sort in _SORTS if self._keys[message.column :][:1] == [sort]), None))

    def _sort_by(self, sort: Sort | None) -> None:
        if sort:
            self.ask(sort=sort, reverse=sort == self.search.sort and not self.search.reverse)
