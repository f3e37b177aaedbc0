"""Compare's first view: the study's answer in one sentence, its intervals, its main table, and what to do next."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from framing.data.notes import Note
from framing.data.wording import counted
from framing.engine.results.table import Column, Row, Table
from framing.engine.services.answer import Answer
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.advice import in_keys, reworded
from framing.tui.background import Background
from framing.tui.colours import sign_colour
from framing.tui.text import one_line, plain
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.chart import shortened
from framing.tui.widgets.dialogs import TextDialog
from framing.tui.widgets.exporting import copy_table, export_table
from framing.tui.widgets.grid import Grid, GridColumn
from framing.tui.widgets.intervals import IntervalPlot
from framing.tui.widgets.remark import Remark

_MOST_CAVEATS = 3
_LONGEST_TITLE = 16


class AnswerView(VerticalScroll, can_focus=False):
    BINDINGS: ClassVar = [
        action("N", "explain", "Method", "Read how the answer is computed, with all of its caveats."),
        action("e", "export", "Export", "Write the whole table compare to a CSV, JSON, Markdown, LaTeX or text file."),
        action("y", "copy", "Copy", "Copy the whole table compare to the local clipboard.", footer=False),
    ]

    def __init__(self, db: Database) -> None:
        super().__init__(id="answer")
        self.answer: Answer | None = None
        self.grid = Grid(classes="box")
        self._sentence, self._intervals = Remark("sentence"), IntervalPlot()
        self._intervals.border_subtitle = None
        self._caveats, self._steps = Remark("caveats"), Remark("steps")
        self._whole_table: Table | None = None
        self._read_only = db.read_only
        self._background = Background(self, db)

    def compose(self) -> ComposeResult:
        yield from (self._sentence, self._intervals, self.grid, self._caveats, self._steps)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._fill, init=False)

    def on_resize(self) -> None:
        self._fill()

    def show(self, answer: Answer, whole_table: Table) -> None:
        """`whole_table` is what the user can export from here."""
        self._whole_table = whole_table
        if answer != self.answer:
            self.answer = answer
            self._fill()

    def _fill(self) -> None:
        answer = self.answer
        if answer is None or not self.size.width:
            return
        self._sentence.say(one_line(answer.sentence, "bold"))
        self._caveats.say(self._caveat_lines(answer))
        self._steps.say(self._step_lines(answer))
        shown = answer.intervals[: max(2, self.size.height // 5)]
        self._intervals.show(shown)
        self._intervals.styles.height = len(shown) + 1
        self.grid.set_class(answer.table is None, "-blank")
        if answer.table is None:
            self.grid.show((), 0, lambda _: ())
        else:
            self._fill_grid(answer.table)

    def _fill_grid(self, table: Table) -> None:
        """A column that is empty, or that says only how many seeds every row has, is left out."""
        dark, longest = self.app.current_theme.dark, max(20, self.size.width // 3)
        columns = [column for column in table.columns if any(row.get(column.key) is not None for row in table.rows)]
        if len({row.get("seeds") for row in table.rows}) == 1 and self.answer and self.answer.intervals:
            columns = [column for column in columns if column.key != "seeds"]
        cells = [[_cell(column, row, longest, dark) for column in columns] for row in table.rows]
        shapes = []
        for place, column in enumerate(columns):
            title = Text(shortened(one_line(column.title).plain, _LONGEST_TITLE))
            width = max(text.cell_len for text in (title, *(row[place] for row in cells)))
            shapes.append(GridColumn(title.plain, width, right=column.kind != "text", pinned=column.key == "mean"))
        self.grid.show(shapes, len(cells), cells.__getitem__)
        self.grid.styles.height = 3 + min(len(cells), max(3, self.size.height // 2))
        set_title(self.grid, one_line(table.title).plain)
        has_zero_shot = any(row.get("zero_shot") for row in table.rows)
        set_subtitle(self.grid, "* not trained on" if has_zero_shot else "")

    def _caveat_lines(self, answer: Answer) -> Text:
        sign = Text("! ", f"bold {self.app.current_theme.warning}")
        lines = []
        for caveat in answer.caveats[:_MOST_CAVEATS]:
            lines.append(Text.assemble(sign, one_line(reworded(self, caveat, answer.study.id))))
        if answer.study.notice and answer.study.notice not in answer.caveats[:_MOST_CAVEATS]:
            lines.append(one_line(answer.study.notice, "dim"))
        return Text("\n").join(lines)

    def _step_lines(self, answer: Answer) -> Text:
        def key(name: str, meaning: str) -> Text:
            return Text.assemble((name, f"bold {self.app.current_theme.accent}"), f" {meaning}")

        lines, keys = [], []
        if answer.further_seeds:
            keys.append(key("+", "train more seeds until it is decided"))
        elif answer.can_resume:
            keys.append(key("R", "resume the remaining runs"))
        else:
            lines = [one_line(reworded(self, step, answer.study.id)) for step in answer.next_steps]
        if self._read_only:
            keys.clear()
        hidden = [caveat for caveat in answer.caveats[_MOST_CAVEATS:] if caveat != answer.study.notice]
        if hidden:
            keys.append(key("N", f"the method and {counted(len(hidden), 'more caveat')}"))
        elif answer.method:
            keys.append(key("N", "how this is computed"))
        if answer.table is None:
            keys.append(key("2", "see its curves"))
        return Text("\n").join([*lines, Text("    ").join(keys)])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("explain", "export", "copy"):
            return self.answer is not None and self.answer.table is not None
        return super().check_action(action, parameters)

    def action_explain(self) -> None:
        if self.answer is None:
            return
        parts = [plain(self.answer.sentence, "bold")]
        if self.answer.intervals:
            parts.append(
                Text("Each bar is an interval, in points. Its estimate is ● if it is conclusive, and ○ if not.")
            )
        parts += _section("Caveats", self.answer.caveats) + _section("Method", self.answer.method)
        parts += _section("Advice", self.answer.advice)
        self.app.push_screen(TextDialog("How the answer is computed", Text("\n\n").join(parts)))

    def action_export(self) -> None:
        table = self._whole_table
        if table is not None:
            export_table(self, self._background, table.name, lambda: table)

    def action_copy(self) -> None:
        table = self._whole_table
        if table is not None:
            copy_table(self, self._background, lambda: table)


def _cell(column: Column, row: Row, longest: int, dark: bool) -> Text:
    text, value = column.text(row, decimals=1), row.get(column.key)
    if column.kind == "text":
        return Text(shortened(text, longest))
    style = "bold" if column.key == "mean" else ""
    if column.kind_in(row) == "difference" and isinstance(value, float):
        style = f"{style} {sign_colour(value, dark)}".strip()
    return Text(text, style)


def _section(title: str, notes: Sequence[Note]) -> list[Text]:
    if not notes:
        return []
    return [Text(title, "bold"), *(plain(in_keys(note)) for note in notes)]
