"""Browsing the documents that a finished run got wrong."""

from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Static

from framing.data.errors import InputError
from framing.engine.results.table import Table
from framing.engine.services.history import latest_finished
from framing.engine.store.database import Database
from framing.engine.study.partition import Role
from framing.tui.actions import action
from framing.tui.advice import in_keys
from framing.tui.background import Background
from framing.tui.colours import language_colour
from framing.tui.data.passage import Passage
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.exporting import export_table
from framing.tui.widgets.grid import Grid, GridColumn

_ROLES: tuple[Role, ...] = ("test", "validation", "train")
_MOST_OFFERED_RUNS = 200
_LISTED_CHARACTERS = 300
_INVITATION = "Press r to choose a finished run and see what it got wrong. History offers every run."


class _Wanted(NamedTuple):
    run_id: int
    role: Role


class MistakeBrowser(Container):
    BINDINGS: ClassVar = [
        action("r", "choose_run", "Run", "Choose the finished run whose mistakes are shown."),
        action("s", "next_role", "Split", "Go through the test, validation and training mistakes."),
        action("e", "export", "Export", "Write the mistakes, with every probability, to a file."),
    ]

    def __init__(self, db: Database) -> None:
        super().__init__(id="mistakes", classes="browser")
        self.table: Table | None = None
        self.grid, self._passage, self._notes = Grid(), Passage(), Static(classes="hint")
        self._frame = Vertical(self.grid, self._notes, classes="box")
        self._db, self._background = db, Background(self, db)
        self._wanted: _Wanted | None = None

    def compose(self) -> ComposeResult:
        yield from (self._frame, self._passage)

    def on_mount(self) -> None:
        self._say(_INVITATION)

    def show(self, run_id: int, role: Role = "test") -> None:
        self._wanted = _Wanted(run_id, role)
        self._say("Reading…")
        self._background.load(
            lambda: _read(self._db, run_id, role),
            self._found,
            failed=lambda error: self._say(in_keys(str(error))),
            slow=True,
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"export": self.table is not None, "next_role": self._wanted is not None}.get(action, True)

    def action_choose_run(self) -> None:
        def offer(runs: dict[int, str]) -> None:
            dialog = Choose("Mistakes of", runs, self._wanted.run_id if self._wanted else None)
            self.app.push_screen(dialog, lambda run_id: None if run_id is None else self.show(run_id))

        self._background.load(lambda: _finished_runs(self._db), offer, slot="runs")

    def action_next_role(self) -> None:
        if wanted := self._wanted:
            self.show(wanted.run_id, _ROLES[(_ROLES.index(wanted.role) + 1) % len(_ROLES)])

    def action_export(self) -> None:
        if table := self.table:
            export_table(self, self._background, table.name, lambda: table)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    def on_grid_moved(self) -> None:
        self._show_passage()

    def on_grid_chosen(self) -> None:
        self._passage.read()

    def _say(self, message: str) -> None:
        self.table = None
        self._frame.border_title, self._frame.border_subtitle = "Mistakes", ""
        self.grid.show((), 0, lambda _: ())
        self._notes.update(plain(message))
        self._passage.show_message("")
        self.set_class(True, "-empty")
        self.refresh_bindings()

    def _found(self, table: Table) -> None:
        self.table = table
        self._frame.border_title = one_line(table.title)
        self._notes.update(plain(" ".join(table.notes)))
        self.set_class(not table.rows, "-empty")
        self.grid.move_to(0)
        self._fill()
        self.call_after_refresh(self._fill)
        self._show_passage()
        self.refresh_bindings()

    def _fill(self) -> None:
        if not (self.table and (rows := self.table.rows)):
            return
        sample = rows[:: max(1, len(rows) // 200)]
        room = self.grid.size.width - 1 - 4 * Grid.GAP - 4
        longest = max(len(str(row[key])) for row in sample for key in ("gold", "predicted"))
        labels = max(9, min(room // 4, longest))
        widths = {"lang": 4, "gold": labels, "predicted": labels, "text": max(10, room - 2 * labels)}

        def cells(place: int) -> list[Text]:
            row = rows[place]
            language = str(row["language"])
            return [
                Text(language, language_colour(language, self.app.current_theme.dark)),
                *(one_line(str(row[key] or "(none)")[:_LISTED_CHARACTERS]) for key in ("gold", "predicted", "text")),
            ]

        self.grid.show([GridColumn(*column) for column in widths.items()], len(rows), cells)

    def _show_passage(self) -> None:
        if not (self.table and self.table.rows):
            return
        row = self.table.rows[self.grid.cursor]
        self._frame.border_subtitle = f"{self.grid.cursor + 1:,} of {len(self.table.rows):,} · PgUp PgDn"
        found = {key[2:]: value for key, value in row.items() if key[:2] == "p_" and isinstance(value, float)}
        chances = sorted(found.items(), key=lambda item: -item[1])
        decision = Text("\n").join(
            Text.assemble((f"{key:<10}", "dim"), _with_chances(str(row[key]), found)) for key in ("gold", "predicted")
        )
        bars = "\n".join(f"{value:.3f} {'▬' * round(6 * value):<6} {one_line(label)}" for label, value in chances)
        self._passage.show(f"{row['id']} · {row['language']}", decision, str(row["text"]), plain(bars))


def _with_chances(joined: str, chances: dict[str, float]) -> Text:
    """A gold label that training never saw has no probability."""
    labels = [joined] if joined in chances else joined.split(",")
    parts = (f"{label} {chances[label]:.2f}" if label in chances else label or "(none)" for label in labels)
    return one_line(", ".join(parts), "bold")


def _read(db: Database, run_id: int, role: Role) -> Table:
    from framing.engine.services.mistakes import mistakes

    return mistakes(db, run_id, role)


def _finished_runs(db: Database) -> dict[int, str]:
    if not (finished := latest_finished(db, _MOST_OFFERED_RUNS)):
        raise InputError("No run has finished yet. Launch one from Design.")
    return {run.id: f"{run.id:>4}  {run.name} · seed {run.seed} · study {run.study}" for run in finished}
