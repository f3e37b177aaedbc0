"""Shows the list of the History pane: studies that unfold into configurations, which unfold into seeds.

A database may hold tens of thousands of runs, so the list is read in three steps, each off the thread that draws:

1. the ids of all lines (`reload`);
2. the content of the lines on and near the screen (`_read_ahead`);
3. the scores of the studies near the screen, and the settings in which the lines differ (`_read_figures`).

An `Entry` holds one line's ids, and has no runs if the line is a study's heading. A `StudyLine` or a `RunLine` holds
the line's content.
"""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual.binding import Binding
from textual.message import Message

from framing.data.errors import InputError
from framing.engine.services import history
from framing.engine.services.history import Entry, Key, RunFacts, RunLine, StudyLine
from framing.engine.services.history_filter import Query, matching_runs, outline
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.advice import in_keys
from framing.tui.background import Background, in_worker
from framing.tui.history import cells
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.grid import Grid

_RUNS_WHILE_TYPING = 200
"""Only this many runs are listed while a filter is typed. The rest are read once the list is focused or scrolled."""
_FEW_LINES = 200
"""Up to this many lines, step 1 also returns the scores if they are cached, so that the list is drawn only once."""
_SORTS = {
    "newest": "Newest study",
    "validation": "Validation score, best first",
    "test": "Test score, best first (choosing by it flatters the best)",
    "difference": "Difference from shuffled on the test split",
    "name": "Name",
    "arm": "Arm",
    "order": "Order",
    "status": "Status",
}

Lines = dict[Entry, StudyLine | RunLine | None]
"""A line's content is None if it has been deleted."""


class _Listing(NamedTuple):
    """Holds what step 1 has read: the ids of all lines, and the content of those on the screen."""

    search: Query
    entries: list[Entry]
    lines: Lines
    deleted: set[int]
    """The runs that were marked, or were the baseline, and are gone."""
    figures: cells.Figures | None = None


class RunList(Grid):
    BINDINGS: ClassVar = [
        action("space", "mark", "Mark", "Mark the line's runs, for the actions that take several."),
        action("u", "unmark", "Unmark", "Clear the marks."),
        action("s", "choose_sort", "Sort", "Choose what to sort by. Choosing the same again reverses the order."),
        action("right", "unfold(True)", "Unfold", "Show the study's lines, or the line's seeds.", footer=False),
        action("left", "unfold(False)", "Fold", "Hide the study's lines, or the line's seeds.", footer=False),
        action("right_square_bracket", "slide(1)", "More columns", "Show further columns. [ goes back."),
        Binding("left_square_bracket", "slide(-1)", show=False),
    ]

    class Refreshed(Message):
        """The lines, their scores or the marks have changed."""

    def __init__(self, db: Database, background: Background) -> None:
        super().__init__(classes="box")
        self._db = db
        self._background = background
        self._facts = RunFacts(db)
        self.search = Query()
        self.fault = ""
        """What is wrong with the filter, if anything."""
        self.entries: list[Entry] = []
        self.figures = cells.Figures()
        self.marked: list[int] = []
        """The ids of the marked runs, in the order in which they were marked."""
        self.baseline: int | None = None
        self._flipped: frozenset[Key] = frozenset()
        """The lines that the user has toggled: each is folded if it starts unfolded, and the other way round."""
        self._lines: Lines = {}
        self._listed_search: Query | None = None
        """The query that `entries` answers. It lags behind `search` while the list is being read."""
        self._wants_all_matches = True
        self._scored_studies: set[int] = set()
        """The studies whose scores have been read, or are being read."""
        self._column_names: list[str] = []
        self._marked_set: frozenset[int] = frozenset()
        self._most_runs = 0
        """The number of runs in the largest study seen so far, which sets the width of the status column."""

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.cursor] if self.entries else None

    @property
    def line(self) -> StudyLine | RunLine | None:
        """Return the content of the cursor's line, if it has been read."""
        return self._lines.get(self.entry) if self.entry else None

    def ask(self, **changes: Any) -> None:
        """Change fields of the query, such as its filter text or its sort, and read the list again."""
        self.search = replace(self.search, **changes)
        self._flipped = frozenset()
        self._wants_all_matches = self.has_focus
        # This read replaces any that is under way. That one may have been started by a change in the database.
        self.reload(changed=self._background.busy())

    # Step 1: the ids of all lines

    def reload(self, changed: bool = True) -> None:
        """Read the list again. Pass `changed=False` if the database is unchanged, to reuse the content read so far."""
        cached = {} if changed else self._lines
        search = self.search
        flipped = self._flipped
        most = None if self._wants_all_matches else _RUNS_WHILE_TYPING
        top = self.scroll_offset.y if search == self._listed_search else 0
        height = self.app.size.height
        chosen_runs = self.marked if self.baseline is None else [*self.marked, self.baseline]
        has_scores = bool(self.figures.standings)

        def read() -> _Listing:
            entries = outline(self._db, search, flipped, most, self._facts)
            lines = cached | self._content([entry for entry in entries[top : top + height] if entry not in cached])
            near = _of_studies_near(entries, top, height)
            figures = None
            if has_scores and 0 < len(entries) <= _FEW_LINES and self._facts.has_scores_of(near):
                figures = self._figures_of(near, entries)
            return _Listing(search, entries, lines, history.deleted_runs(self._db, chosen_runs), figures)

        def refused(error: InputError) -> None:
            self.fault = in_keys(error)
            self._present(_Listing(search, [], {}, set()))
            self._redraw()

        self.fault = ""
        self._background.load(read, self._present, failed=refused)

    def _present(self, listing: _Listing) -> None:
        """Show a listing, keep the cursor on its line unless the query is new, and start steps 2 and 3."""
        new_search = listing.search != self._listed_search
        same_lines = listing.entries == self.entries and listing.lines.items() <= self._lines.items()
        self._lines = listing.lines
        self.call_after_refresh(self._read_ahead)
        if listing.deleted:
            self._set_marks([run_id for run_id in self.marked if run_id not in listing.deleted])
        if self.baseline in listing.deleted:
            self.baseline = None
        if new_search or listing.deleted or not same_lines:
            row = 0 if new_search else self._row_in(listing.entries)
            self.entries = listing.entries
            self._listed_search = listing.search
            self._redraw()
            if row != self.cursor or new_search:
                self.move_to(row)

        figures = listing.figures
        if figures and not self._background.busy("figures") and self._covers_the_screen(figures):
            self._scored_studies = {entry.study for entry in figures.standings}
            self._take_figures(figures)
        else:
            self._read_figures()

    def _row_in(self, entries: list[Entry]) -> int:
        """Return the row of the cursor's line in a new list, or else that of the line that it was folded into."""
        rows = {entry.key: row for row, entry in enumerate(entries)}
        if self.entry:
            for entry in (self.entry, *self._enclosing_lines()):
                if entry.key in rows:
                    return rows[entry.key]
        return self.cursor

    def _enclosing_lines(self) -> list[Entry]:
        """Return the lines that the cursor's line lies within, the nearest first."""
        entry = self.entry
        if entry is None or not entry.runs:
            return []
        if not entry.is_seed:
            return [Entry(entry.study)]
        row = self.cursor
        while self.entries[row].is_seed:
            row -= 1
        return [self.entries[row], Entry(entry.study)]

    def on_focus(self) -> None:
        self._read_all_matches()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_after_refresh(self._read_ahead)
        if any(entry.study not in self._scored_studies for entry in self._on_screen()):
            self._read_figures()
        if new_value:
            self._read_all_matches()

    def _read_all_matches(self) -> None:
        if not self._wants_all_matches:
            self._wants_all_matches = True
            self.reload()

    def _on_screen(self) -> list[Entry]:
        top = self.scroll_offset.y
        return self.entries[top : top + self.size.height]

    # Step 2: the content of the lines near the screen

    def _read_ahead(self) -> None:
        """Read the lines that one key can bring into view: a screenful up or down, and the first and last one."""
        if self._background.busy("page"):
            return
        top, height = self.scroll_offset.y, self.app.size.height
        cached = self._lines
        wanted = {*self.entries[max(0, top - height) : top + 2 * height], *self.entries[:height]}
        wanted.update(self.entries[-height:], self.entries[self.cursor : self.cursor + 1])
        missing = list(wanted - cached.keys())

        def take(found: Lines) -> None:
            if cached is self._lines:  # otherwise a newer list has come meanwhile
                self._lines = cached | found
                if self.entry in found or any(entry in found for entry in self._on_screen()):
                    self._redraw()
                elif self._largest_study() > self._most_runs:
                    self.on_resize()
            self.call_later(self._read_ahead)

        if missing:
            self._background.load(lambda: self._content(missing), take, slot="page")

    def _content(self, entries: list[Entry]) -> Lines:
        found = history.page(self._db, entries)
        return {entry: found.get(entry) for entry in entries}

    # Step 3: scores and settings

    def _read_figures(self) -> None:
        entries = self.entries
        near = _of_studies_near(entries, self.scroll_offset.y, self.app.size.height)
        self._scored_studies = {entry.study for entry in near}
        if any(entry.runs for entry in entries):
            self._background.load(
                lambda: self._figures_of(near, entries), self._take_figures, slot="figures", slow=True
            )

    def _figures_of(self, near: list[Entry], entries: list[Entry]) -> cells.Figures:
        standings = self._facts.standings(near)
        return cells.Figures(standings, self._facts.differing_settings(entries), history.best_lines(standings))

    def _covers_the_screen(self, figures: cells.Figures) -> bool:
        return all(entry in figures.standings for entry in self._on_screen() if entry.runs)

    def _take_figures(self, figures: cells.Figures) -> None:
        if figures != self.figures:
            self.figures = figures
            self._redraw()

    # Drawing

    def _redraw(self) -> None:
        self.on_resize()
        self.post_message(self.Refreshed())

    def on_resize(self) -> None:
        """Lay out the columns and show the lines. Any change of content goes through here too."""
        self._most_runs = max(self._most_runs, self._largest_study())
        columns, gap = cells.columns(self.size.width, self.figures, self._most_runs)
        sort = self.search.sort
        if sort in columns:
            title = columns[sort].title.rstrip() + ("▴" if self.search.reverse else "▾")
            columns[sort] = columns[sort]._replace(title=title, width=max(columns[sort].width, len(title)))
        overflowed = self.overflows
        self._column_names = list(columns)
        self.show(list(columns.values()), len(self.entries), self._cells_of, gap=gap)
        if self.overflows != overflowed:
            self.refresh_bindings()

    def _largest_study(self) -> int:
        return max((line.counts.total() for line in self._lines.values() if isinstance(line, StudyLine)), default=0)

    def _cells_of(self, row: int) -> list[Text]:
        entry = self.entries[row]
        line = self._lines.get(entry)
        if line is None:
            self._read_ahead()
            return [Text("  …", "dim")]
        theme = self.app.current_theme
        name_width = self.columns[0].width
        if isinstance(line, StudyLine):
            found = cells.study_cells(line, self._is_unfolded(row), name_width, theme)
        else:
            marked_runs = len(self._marked_set.intersection(entry.runs))
            state = cells.LineState(self._is_unfolded(row), marked_runs, self.baseline in entry.runs)
            found = cells.run_cells(entry, line, state, self.figures, name_width, theme)
        return [found.get(name) or Text() for name in self._column_names]

    def _is_unfolded(self, row: int) -> bool:
        entry = self.entries[row]
        if entry.is_seed or row + 1 == len(self.entries):
            return False
        following = self.entries[row + 1]
        return following.is_seed if entry.runs else bool(following.runs)

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("mark", "unfold", "choose_sort"):
            return bool(self.entries)
        if action == "unmark":
            return bool(self.marked)
        return super().check_action(action, parameters)

    def action_unfold(self, unfold: bool | None = None) -> None:
        """Unfold or fold the cursor's line, or toggle it if `unfold` is None.

        Folding a line that is folded already folds the line that it lies within.
        """
        entry = self.entry
        if entry is None:
            return
        unfolded = self._is_unfolded(self.cursor)
        if unfold is False and not unfolded:
            enclosing = self._enclosing_lines()
            if enclosing:
                self._flipped ^= {enclosing[0].key}
        elif unfold != unfolded and len(entry.runs) != 1:
            self._flipped ^= {entry.key}
        self.reload()

    async def runs_at_cursor(self) -> list[int]:
        """Return the runs of the cursor's line. For a study's heading, those are its runs that match the filter."""
        entry, search = self.entry, self.search
        if entry is None:
            return []
        if entry.runs:
            return list(entry.runs)
        return await self._background.read(lambda: matching_runs(self._db, search, entry.study))

    @in_worker
    async def action_mark(self) -> None:
        on_heading = self.entry is not None and not self.entry.runs
        run_ids = await self.runs_at_cursor()
        unmarked = [run_id for run_id in run_ids if run_id not in self._marked_set]
        if unmarked:
            self._set_marks(self.marked + unmarked)
        else:
            cleared = set(run_ids)
            self._set_marks([run_id for run_id in self.marked if run_id not in cleared])
        self._redraw()
        if not on_heading:
            self.action_move(1)

    def action_unmark(self) -> None:
        self._set_marks([])
        self._redraw()

    def _set_marks(self, run_ids: list[int]) -> None:
        self.marked = run_ids
        self._marked_set = frozenset(run_ids)

    @in_worker
    async def action_choose_sort(self) -> None:
        sort = await self.app.push_screen_wait(Choose("Sort by", self._sorts(), self.search.sort))
        if sort:
            self._sort_by(sort)

    def on_grid_header_clicked(self, message: Grid.HeaderClicked) -> None:
        if message.column < len(self._column_names) and self._column_names[message.column] in self._sorts():
            self._sort_by(self._column_names[message.column])

    def _sorts(self) -> dict[str, str]:
        return _SORTS | {name: name for name in self.figures.settings}

    def _sort_by(self, sort: str) -> None:
        self.ask(sort=sort, reverse=sort == self.search.sort and not self.search.reverse)


def _of_studies_near(entries: list[Entry], top: int, height: int) -> list[Entry]:
    """Return all lines of the studies within a screenful of the screen. A study's best line needs them all."""
    studies = {entry.study for entry in entries[max(0, top - height) : top + 2 * height]}
    return [entry for entry in entries if entry.study in studies]
