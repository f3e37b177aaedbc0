"""Studies that unfold into configurations, and those into seeds.

It holds the ids of all lines, and the content of those that have been near the screen.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.binding import Binding
from textual.message import Message

from framing.data.errors import InputError
from framing.engine.services import history
from framing.engine.services.history import RunLine, StudyLine
from framing.engine.services.history_outline import Entry, Key, matching_runs, outline
from framing.engine.services.history_query import Query
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.history import cells
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.grid import Grid

if TYPE_CHECKING:
    from framing.engine.services.standings import Standings

_RUNS_WHILE_TYPING = 200
"""The rest of a filter's matches are read when the list is entered or scrolled."""
_FEW_LINES = 200
"""So many lines come with their scores, if those have been read before, and are drawn once."""
_SORTS = {
    "newest": "Newest study",
    "validation": "Validation score, best first",
    "test": "Test score, best first (choosing by it flatters the best)",
    "difference": "Difference from shuffled on the test split",
    **{field: field.capitalize() for field in ("name", "arm", "order", "status")},
}
Lines = dict[Entry, StudyLine | RunLine | None]
"""None for one that has been deleted."""


def _of_studies_near(entries: list[Entry], top: int, height: int) -> list[Entry]:
    studies = {entry.study for entry in entries[max(0, top - height) : top + 2 * height]}
    return [entry for entry in entries if entry.study in studies]


class RunList(Grid):
    BINDINGS: ClassVar = [
        action("space", "mark", "Mark", "Mark the line's runs, for the actions that take several."),
        action("u", "unmark", "Unmark", "Clear the marks."),
        action("s", "choose_sort", "Sort", "Choose what to sort by. The same again reverses it."),
        action("right", "unfold(True)", "Unfold", "Show the study's lines, or the line's seeds.", footer=False),
        action("left", "unfold(False)", "Fold", "Hide them.", footer=False),
        action("right_square_bracket", "slide(1)", "More columns", "Show further columns. [ goes back.", footer=False),
        Binding("left_square_bracket", "slide(-1)", show=False),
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
        self._flipped: frozenset[Key] = frozenset()
        self.figures = cells.Figures()
        self.fault = ""
        """What is wrong with the filter."""
        self._lines: Lines = {}
        self._whole = True
        self._scored: set[int] = set()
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
        self.reload(changed=self._background.busy())  # it replaces that read, which may have been for a change

    @cached_property
    def _known(self) -> "Standings":
        """Its imports are heavy, so only a background thread asks for it."""
        from framing.engine.services.standings import Standings

        return Standings(self._db)

    def reload(self, changed: bool = True) -> None:
        """Unless the database has changed, the lines that are held are not read again."""
        held = {} if changed else self._lines
        search, flipped, most = self.search, self._flipped, None if self._whole else _RUNS_WHILE_TYPING
        top, height = self.scroll_offset.y if search == self._loaded else 0, self.app.size.height
        named, scored = {*self.marked, *filter(None, [self.baseline])}, bool(self.figures.standings)

        def read() -> tuple[list[Entry], Lines, set[int], cells.Figures | None]:
            known = self._known if search.comparisons or search.sort != "newest" else None
            entries = outline(self._db, search, flipped, most, known)
            near = _of_studies_near(entries, top, height)
            at_hand = scored and 0 < len(entries) <= _FEW_LINES and self._known.has_read(near)
            figures = self._figures_of(near, entries) if at_hand else None
            lines = held | self._content([entry for entry in entries[top : top + height] if entry not in held])
            return entries, lines, named - history.surviving(self._db, named), figures

        def refused(error: InputError) -> None:
            self.fault = str(error)
            self._present(search, [], {}, set(), None)
            self._touch()

        self.fault = ""
        self._background.load(read, lambda found: self._present(search, *found), failed=refused)

    def _read_figures(self) -> None:
        entries, near = self.entries, _of_studies_near(self.entries, self.scroll_offset.y, self.app.size.height)
        self._scored = {entry.study for entry in near}
        if any(entry.runs for entry in entries):
            self._background.load(lambda: self._figures_of(near, entries), self._take, slot="figures", slow=True)

    def _figures_of(self, near: list[Entry], entries: list[Entry]) -> cells.Figures:
        """The scores of the studies near the screen, and the settings of all lines."""
        from framing.engine.services.standings import best_lines

        standings = self._known.of(near)
        return cells.Figures(standings, self._known.differing(entries), best_lines(standings))

    def _take(self, figures: cells.Figures) -> None:
        if figures != self.figures:
            self.figures = figures
            self.on_resize()
            self.post_message(self.Refreshed())

    def _content(self, entries: list[Entry]) -> Lines:
        return {**dict.fromkeys(entries), **history.page(self._db, entries)}

    def _present(
        self, search: Query, entries: list[Entry], lines: Lines, deleted: set[int], figures: cells.Figures | None
    ) -> None:
        same = (search, entries) == (self._loaded, self.entries) and lines.items() <= self._lines.items()
        self._lines = lines
        self.call_after_refresh(self._read_ahead)
        if deleted or not same:
            self.marked = {run: None for run in self.marked if run not in deleted}
            self.baseline = None if self.baseline in deleted else self.baseline
            row, moved = self._row_in(entries) if search == self._loaded else 0, search != self._loaded
            self.entries, self._loaded = entries, search
            self.on_resize()
            if row != self.cursor or moved:
                self.move_to(row)
            self.post_message(self.Refreshed())
        if figures and not self._background.busy("figures") and self._covers(figures):
            self._scored = {entry.study for entry in figures.standings}
            self._take(figures)
        else:
            self._read_figures()

    def _covers(self, figures: cells.Figures) -> bool:
        in_view = self.entries[self.scroll_offset.y :][: self.size.height]
        return all(entry in figures.standings for entry in in_view if entry.runs)

    def _row_in(self, entries: list[Entry]) -> int:
        """That of the cursor's line, or else of the one that it was folded into."""
        rows = {entry.key: row for row, entry in enumerate(entries)}
        held = (entry.key for entry in (*filter(None, [self.entry]), *self._above()))
        return next((rows[key] for key in held if key in rows), self.cursor)

    def _above(self) -> list[Entry]:
        """The lines that the cursor's lies within, nearest first."""
        if not (entry := self.entry) or not entry.runs:
            return []
        earlier = (other for other in self.entries[self.cursor :: -1] if not other.is_seed)
        return [next(earlier), Entry(entry.study)] if entry.is_seed else [Entry(entry.study)]

    def on_focus(self) -> None:
        self._read_whole()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_after_refresh(self._read_ahead)
        if any(entry.study not in self._scored for entry in self.entries[int(new_value) :][: self.size.height]):
            self._read_figures()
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
                self._lines = known | found
                if found.keys() & {self.entry, *self.entries[self.scroll_offset.y :][:height]}:
                    self._touch()
            self.call_later(self._read_ahead)

        if missing := list(wanted - known.keys()):
            self._background.load(lambda: self._content(missing), take, slot="page")

    def _touch(self) -> None:
        self.redraw()
        self.post_message(self.Refreshed())

    def on_resize(self) -> None:
        shown, gap = cells.columns(self.size.width, self.figures)
        if column := shown.get(self.search.sort):
            title = column.title.rstrip() + "▾▴"[self.search.reverse]
            shown[self.search.sort] = column._replace(title=title, width=max(column.width, len(title)))
        self._keys = list(shown)
        self.show(list(shown.values()), len(self.entries), self._cells_of, gap=gap)

    def _cells_of(self, row: int) -> list[Text]:
        entry, theme = self.entries[row], self.app.current_theme
        if (line := self._lines.get(entry)) is None:
            self._read_ahead()
            return [Text("  …", "dim")]
        if isinstance(line, StudyLine):
            found = cells.study_cells(line, self._is_unfolded(row), theme)
        else:
            marks = sum(run in self.marked for run in entry.runs)
            mark = "●" if marks == len(entry.runs) else "○" if marks else " "
            fold = " " if len(entry.runs) == 1 else "▾" if self._is_unfolded(row) else "▸"
            sign = Text.assemble((mark, theme.accent or ""), (fold, "dim"), " ")
            found = cells.run_cells(entry, line, sign, self.baseline in entry.runs, self.figures, theme)
        return [found.get(key) or Text() for key in self._keys]

    def _is_unfolded(self, row: int) -> bool:
        entry, following = self.entries[row], self.entries[row + 1 : row + 2]
        return not entry.is_seed and any(other.is_seed if entry.runs else other.runs for other in following)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("mark", "unfold", "choose_sort"):
            return bool(self.entries)
        return bool(self.marked) if action == "unmark" else super().check_action(action, parameters)

    def action_unfold(self, unfold: bool | None = None) -> None:
        """None is whichever the line is not. Folding a folded line folds the one that it lies within."""
        if not (entry := self.entry):
            return
        unfolded = self._is_unfolded(self.cursor)
        if unfold is False and not unfolded:
            self._flipped ^= {line.key for line in self._above()[:1]}
        elif unfold != unfolded and len(entry.runs) != 1:
            self._flipped ^= {entry.key}
        self.reload()

    def action_mark(self) -> None:
        entry, search = self.entry, self.search
        if entry and entry.runs:
            self._toggle_marks(list(entry.runs))
            self.action_move(1)
        elif entry:
            self._background.perform(lambda: matching_runs(self._db, search, entry.study), self._toggle_marks)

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
        self.app.push_screen(Choose("Sort by", self._sorts(), self.search.sort), self._sort_by)

    def _sorts(self) -> dict[str, str]:
        return _SORTS | {name: name for name in self.figures.settings}

    def on_grid_header_clicked(self, message: Grid.HeaderClicked) -> None:
        self._sort_by(next((sort for sort in self._sorts() if self._keys[message.column :][:1] == [sort]), None))

    def _sort_by(self, sort: str | None) -> None:
        if sort:
            self.ask(sort=sort, reverse=sort == self.search.sort and not self.search.reverse)
