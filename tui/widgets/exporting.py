"""Asking where to write a file, and whether to overwrite it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from textual.widget import Widget

from framing.data.errors import InputError
from framing.engine.results.table import Table
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.widgets.dialogs import Choose, Confirm, Prompt

if TYPE_CHECKING:
    from framing.tui.app import Dashboard

_MOST_COPIED_BYTES = 74_000  # tmux and xterm silently drop an OSC 52 sequence over 100,000 characters
_COPY_FORMATS = {"csv": "CSV", "md": "Markdown", "tex-fragment": "LaTeX", "json": "JSON", "text": "Plain text"}


def ask_for_path(
    owner: Widget, background: Background, prompt: Prompt, then: Callable[[Path], None], source: str = ""
) -> None:
    """`then` gets a path that is new, or that the user has agreed to overwrite. It is no input, nor `source`."""
    app = cast("Dashboard", owner.app)

    def look(typed: str | None) -> None:
        if typed:
            background.perform(lambda: _examined(app.db, typed, [source, app.corpus]), confirm)

    def confirm(found: tuple[Path, bool]) -> None:
        path, exists = found
        if exists:
            question = Confirm(f"{path} exists already.", "Overwrite")
            owner.app.push_screen(question, lambda agreed: then(path) if agreed else None)
        else:
            then(path)

    owner.app.push_screen(prompt, look)


def whole_path(typed: str) -> Path:
    try:
        return Path(typed).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"{typed} names no user's home folder. Give the whole path.") from None


def _examined(db: Database, typed: str, inputs: list[str]) -> tuple[Path, bool]:
    from framing.engine.services.outputs import check_output

    check_output(db, path := whole_path(typed), inputs)
    return path, path.is_file() or (path.is_dir() and any(path.iterdir()))


def export_table(owner: Widget, background: Background, name: str, build: Callable[[], Table]) -> None:
    """The file's ending chooses the format. `build` is called off the UI thread."""

    def write(path: Path, format_: str) -> None:
        from framing.engine.services.export import FORMATS, write_table

        if format_ not in FORMATS:
            raise InputError(f"The ending of {path.name} names no format. Use .csv, .json, .md, .tex or .txt.")
        write_table(build(), format_, path)

    def start(path: Path, format_: str | None) -> None:
        if format_ is not None:
            background.perform(lambda: write(path, format_), lambda _: owner.notify(f"Wrote {path}", markup=False))

    def choose(path: Path) -> None:
        if (ending := path.suffix.lower().lstrip(".").replace("txt", "text")) == "tex":
            kinds = {"tex-fragment": "A table for a paper to \\input", "tex": "A whole document"}
            owner.app.push_screen(Choose("LaTeX", kinds), lambda format_: start(path, format_))
        else:
            start(path, ending)

    hint = "The ending chooses the format: .csv, .json, .md, .tex or .txt."
    ask_for_path(owner, background, Prompt("Export to", f"{name}.csv", hint), choose)


def copy_table(owner: Widget, background: Background, build: Callable[[], Table]) -> None:
    """Through the terminal (OSC 52), so that it reaches the local clipboard over SSH."""

    def text(format_: str) -> str:
        from framing.engine.services.export import render

        too_long = len((table := build()).rows) > _MOST_COPIED_BYTES // 10
        if too_long or len((rendered := render(table, format_, width=0)).encode()) > _MOST_COPIED_BYTES:
            raise InputError("This table is too large for a terminal's clipboard. Export it to a file with e.")
        return rendered

    def copy(rendered: str) -> None:
        owner.app.copy_to_clipboard(rendered)
        owner.notify("Sent to the clipboard. Under tmux this needs `set -g set-clipboard on`.")

    def start(format_: str | None) -> None:
        if format_:
            background.load(lambda: text(format_), copy, slot="copy")

    owner.app.push_screen(Choose("Copy as", _COPY_FORMATS), start)
