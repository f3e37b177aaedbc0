"""Lets the user browse the documents that a finished run got wrong."""

import json
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Input, Static

from framing.data.errors import InputError
from framing.engine.results.table import Row, Table
from framing.engine.services.history import all_studies, latest_finished
from framing.engine.store.database import Database
from framing.engine.study.partition import Role
from framing.tui.actions import action
from framing.tui.advice import reworded
from framing.tui.background import Background, in_worker
from framing.tui.colours import language_colour, sign_colour
from framing.tui.data.passage import Passage, language_column, listed_text, whole_text
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.exporting import export_table
from framing.tui.widgets.grid import Grid, GridColumn

if TYPE_CHECKING:
    from framing.engine.services.mistakes import Mistakes

_ROLES: tuple[Role, ...] = ("test", "validation", "train")
_MOST_OFFERED_RUNS = 200
_INVITATION = "Press r to choose a finished run and see its mistakes. In History, m with two runs marked compares them."


class _Wanted(NamedTuple):
    """Says which mistakes to read: those of one run, or the documents on which two runs differ.

    `role` is the split. With `coarse`, labels are first merged into the run's broader classes.
    """

    run_ids: tuple[int, ...]
    role: Role = "test"
    coarse: bool = False


class MistakeBrowser(Container):
    BINDINGS: ClassVar = [
        action("r", "choose_run", "Run", "Choose the finished run whose mistakes are shown."),
        action("s", "next_role", "Split", "Go through the test, validation and training mistakes."),
        action("slash", "search", "Search", "Show the mistakes whose id or text holds these words."),
        action("g", "label('gold')", "Gold", "Show the mistakes with one gold label."),
        action("p", "label('predicted')", "Predicted", "Show the mistakes with one predicted label."),
        action("o", "sort", "Sort", "Put the most confident first, or go back to the corpus's order."),
        action("c", "coarse", "Coarse", "Go by the coarse labels, or by the fine ones again."),
        action("e", "export", "Export", "Write the mistakes, with every probability, to a file."),
    ]

    def __init__(self, db: Database) -> None:
        super().__init__(id="mistakes", classes="browser")
        self.table: Table | None = None
        self.grid, self._passage, self._notes = Grid(), Passage(), Static(classes="hint")
        self._search = Input(placeholder="/ searches ids and texts", compact=True)
        self._frame = Vertical(self.grid, self._search, self._notes, classes="box")
        self._db, self._background = db, Background(self, db)
        self._wanted: _Wanted | None = None
        self._mistakes: Mistakes | None = None
        self._filter: dict[str, Any] = {}

    def compose(self) -> ComposeResult:
        yield from (self._frame, self._passage)

    def on_mount(self) -> None:
        self._say(_INVITATION)

    def show(self, run_ids: tuple[int, ...]) -> None:
        self._read(_Wanted(run_ids))

    def _read(self, wanted: _Wanted) -> None:
        def work() -> "Mistakes":
            from framing.engine.services.mistakes import mistakes

            return mistakes(self._db, wanted.run_ids, wanted.role, coarse=wanted.coarse)

        self._wanted = wanted
        self._say("Reading…")
        self._background.load(work, self._found, failed=lambda error: self._say(reworded(self, error)), slow=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "coarse":
            return self._mistakes is not None and self._mistakes.has_coarse
        if action == "next_role":
            return self._wanted is not None
        return action == "choose_run" or self.table is not None

    @in_worker
    async def action_choose_run(self) -> None:
        runs = await self._background.read(lambda: _finished_runs(self._db))
        current = self._wanted.run_ids[0] if self._wanted else None
        run_id = await self.app.push_screen_wait(Choose("Mistakes of", runs, current))
        if run_id is not None:
            self.show((run_id,))

    def action_next_role(self) -> None:
        wanted = self._wanted
        if wanted:
            self._read(wanted._replace(role=_ROLES[(_ROLES.index(wanted.role) + 1) % len(_ROLES)]))

    def action_coarse(self) -> None:
        if self._wanted:
            self._read(self._wanted._replace(coarse=not self._wanted.coarse))

    def action_search(self) -> None:
        self._search.focus()

    @in_worker
    async def action_label(self, side: str) -> None:
        if self._mistakes is None:
            return
        options = {"": "Any", **{label: label for label in self._mistakes.labels}}
        label = await self.app.push_screen_wait(Choose(f"The {side} label", options, self._filter.get(side)))
        if label is not None:
            self._narrow(**{side: label})

    def action_sort(self) -> None:
        self._narrow(by_confidence=not self._filter.get("by_confidence"))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(words=event.value)

    def on_input_submitted(self) -> None:
        self.grid.focus()

    def action_export(self) -> None:
        table = self.table
        if table:
            export_table(self, self._background, table.name, lambda: table)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    def on_grid_moved(self) -> None:
        self._show_passage()

    def on_grid_chosen(self) -> None:
        self._passage.read()

    def _say(self, message: str) -> None:
        """Empty the list, and show a message in its place."""
        self.table = self._mistakes = None
        self._frame.border_title, self._frame.border_subtitle = "Mistakes", ""
        self.grid.show((), 0, lambda _: ())
        self._notes.update(plain(message))
        self._passage.show_message("")
        self.set_class(True, "-empty")
        self.refresh_bindings()

    def _found(self, found: "Mistakes") -> None:
        self._mistakes = found
        self._narrow(**{side: "" for side in ("gold", "predicted") if self._filter.get(side) not in found.labels})

    def _narrow(self, **changes: Any) -> None:
        """Change some fields of the filter, and list the mistakes that pass it."""
        self._filter |= changes
        found = self._mistakes
        if found:
            from framing.engine.services.mistakes import Filter

            wanted = Filter(**self._filter)
            self._background.load(lambda: found.table(wanted), self._present)

    def _present(self, table: Table) -> None:
        self.table = table
        chosen = [f"{side} {self._filter[side]}" for side in ("gold", "predicted") if self._filter.get(side)]
        if self._filter.get("by_confidence"):
            chosen.append("most confident first")
        self._frame.border_title = one_line(" · ".join([table.title, *chosen]))
        self._notes.update(plain(" ".join(note.text for note in table.notes_of("finding", "caveat", "legend"))))
        self.set_class(not (self._mistakes and self._mistakes.whole.rows), "-empty")
        self.grid.move_to(0)
        self._fill()
        self.call_after_refresh(self._fill)
        self._show_passage()
        self.refresh_bindings()

    def _fill(self) -> None:
        if not (self.table and self.table.rows):
            self.grid.show((), 0, lambda _: ())
            return
        rows = self.table.rows
        sample = rows[:: max(1, len(rows) // 200)]
        compares_runs = "change" in rows[0]
        columns = [language_column(self.table.unit, (str(row["language"]) for row in sample))]
        if compares_runs:
            columns.append(GridColumn("change", 6))
        chance = GridColumn("p", 4)
        room = self.grid.size.width - 1 - sum(column.width + Grid.GAP for column in (*columns, chance)) - 3 * Grid.GAP
        longest = max(len(str(row[key])) for row in sample for key in ("gold", "predicted"))
        labels = max(len("predicted"), min(room // 4, longest))
        text = GridColumn("text", max(10, room - 2 * labels))
        columns += [GridColumn("gold", labels), GridColumn("predicted", labels), chance, text]

        def cells(place: int) -> list[Text]:
            row, dark = rows[place], self.app.current_theme.dark
            line = [one_line(str(row["language"]), language_colour(str(row["language"]), dark))]
            if compares_runs:
                line.append(Text(str(row["change"]), sign_colour(1 if row["change"] == "fixed" else -1, dark)))
            line += [one_line(str(row[key] or "(none)")) for key in ("gold", "predicted")]
            return [*line, Text(f"{row['confidence']:.2f}"), listed_text(*_texts(row), text.width)]

        self.grid.show(columns, len(rows), cells)

    def _show_passage(self) -> None:
        """Preview the cursor's document, with its gold and predicted labels and every label's probability."""
        if not (self.table and self.table.rows):
            self._frame.border_subtitle = ""
            self._passage.show_message("No mistake matches. Change the search (/), or the labels (g and p).")
            return
        row = self.table.rows[self.grid.cursor]
        self._frame.border_subtitle = f"{self.grid.cursor + 1:,} of {len(self.table.rows):,} · PgUp PgDn"
        found = {
            key.removeprefix("p_"): value
            for key, value in row.items()
            if key.startswith("p_") and isinstance(value, float)
        }
        chances = sorted(found.items(), key=lambda item: -item[1])
        decision = Text("\n").join(
            Text.assemble((f"{key:<10}", "dim"), _with_chances(row, key, found)) for key in ("gold", "predicted")
        )
        if "before" in row:
            decision += Text.assemble("\n", ("before    ", "dim"), one_line(str(row["before"] or "(none)")))
        bars = "\n".join(f"{value:.3f} {'▬' * round(6 * value):<6} {one_line(label)}" for label, value in chances)
        self._passage.show(f"{row['id']} · {row['language']}", decision, whole_text(*_texts(row)), plain(bars))


def _texts(row: Row) -> tuple[str, str | None]:
    return str(row["text"]), str(row["pair"]) if row.get("pair") else None


def _with_chances(row: Row, side: str, chances: dict[str, float]) -> Text:
    """List the gold or the predicted labels with their probabilities. A label that training never saw has none."""
    labels = json.loads(str(row[f"{side}_labels"]))
    parts = [f"{label} {chances[label]:.2f}" if label in chances else label for label in labels]
    return one_line(", ".join(parts) or "(none)", "bold")


def _finished_runs(db: Database) -> dict[int, str]:
    finished = latest_finished(db, _MOST_OFFERED_RUNS)
    if not finished:
        raise InputError("No run has finished yet. Launch one from Design.")
    studies = {study.id: f"study {study.id} ({study.name})" for study in all_studies(db)}
    return {run.id: f"{run.id:>4}  {run.name} · seed {run.seed} · {studies.get(run.study, '')}" for run in finished}
