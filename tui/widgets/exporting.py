"""Holds the dialogs that export a table to a file or copy it, and the one that asks where to write any file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, cast

from textual.widget import Widget

from framing.data.errors import InputError
from framing.engine.results.table import Table
from framing.engine.store.database import Database
from framing.tui.background import Background, in_worker
from framing.tui.widgets.dialogs import Choose, Confirm, Prompt

# tmux and xterm silently drop a clipboard sequence (OSC 52) over 100,000 characters, and its base64 adds a third.
_MOST_COPIED_BYTES = 74_000
_FEWEST_BYTES_PER_ROW = 10
_COPY_FORMATS = {"csv": "CSV", "md": "Markdown", "tex-fragment": "LaTeX", "json": "JSON", "text": "Plain text"}
_ENDINGS = {".csv": "csv", ".json": "json", ".md": "md", ".tex": "tex", ".txt": "text", ".text": "text"}
_LATEX_KINDS = {
    "tex-fragment": "A table for a paper to \\input",
    "tex": "A whole document",
    "chosen": "A table for a paper, with the columns and decimals that I choose",
}


class _Dashboard(Protocol):
    """Declares what these dialogs need of the app. Importing the app's class here would be circular."""

    db: Database
    corpus: str


async def choose_path(owner: Widget, background: Background, prompt: Prompt, source: str = "") -> Path | None:
    """Ask for a path that is new, or that the user agrees to overwrite. Return None if the user cancels.

    An InputError is raised if writing there would overwrite an input, such as the corpus or `source`.
    """
    typed = await owner.app.push_screen_wait(prompt)
    if not typed:
        return None
    app = cast("_Dashboard", owner.app)
    path, exists = await background.read(lambda: _check_output_path(app.db, typed, [source, app.corpus]))
    if exists and not await owner.app.push_screen_wait(Confirm(f"{path} exists already.", "Overwrite")):
        return None
    return path


def absolute_path(typed: str) -> Path:
    """Expand ~ in a path that the user has typed, and make the path absolute."""
    try:
        return Path(typed).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"{typed} names no user's home folder. Give the whole path.") from None


def _check_output_path(db: Database, typed: str, inputs: Sequence[str]) -> tuple[Path, bool]:
    """Refuse a path that would overwrite an input. Return the absolute path, and whether something is there."""
    from framing.engine.services.outputs import check_output

    path = absolute_path(typed)
    check_output(db, path, inputs)
    return path, path.is_file() or (path.is_dir() and any(path.iterdir()))


@in_worker
async def export_table(owner: Widget, background: Background, name: str, build: Callable[[], Table]) -> None:
    """Ask for a path, and write the table in the format that its ending names. `build` is called in a thread."""
    from framing.engine.services.export import write_table

    hint = "The ending chooses the format: .csv, .json, .md, .tex or .txt."
    path = await choose_path(owner, background, Prompt("Export to", f"{name}.csv", hint))
    if path is None:
        return
    format_ = _ENDINGS.get(path.suffix.lower())
    if format_ is None:
        raise InputError(f"The ending of {path.name} names no format. Use .csv, .json, .md, .tex or .txt.")
    if format_ == "tex":
        format_ = await owner.app.push_screen_wait(Choose("LaTeX", _LATEX_KINDS))
        if format_ is None:
            return
    table: Table | None = await background.read(build)
    if table and format_ == "chosen":
        table, format_ = await _with_chosen_columns(owner, table), "tex-fragment"
    if table:
        await background.call(lambda: write_table(table, format_, path))
        owner.notify(f"Wrote {path}", markup=False)


async def _with_chosen_columns(owner: Widget, table: Table) -> Table | None:
    """Ask which columns and how many decimals to keep. Return None if the user cancels."""
    from framing.data.order_text import join_values
    from framing.engine.services.export import shaped

    every = join_values(column.language or column.title for column in table.columns)
    prompt = Prompt("Columns", every, "Delete those that you do not want, or change their order.", select=False)
    columns = await owner.app.push_screen_wait(prompt)
    if columns is None:
        return None
    decimals = await owner.app.push_screen_wait(Choose("Decimals", {n: str(n) for n in range(4)}, 1))
    if decimals is None:
        return None
    return replace(table, decimals=decimals) if columns == every else shaped(table, columns, decimals)


@in_worker
async def copy_table(owner: Widget, background: Background, build: Callable[[], Table]) -> None:
    format_ = await owner.app.push_screen_wait(Choose("Copy as", _COPY_FORMATS))
    if format_:
        copy_text(owner, await background.read(lambda: _for_the_clipboard(build(), format_)))


def copy_text(owner: Widget, text: str) -> None:
    """Copy text with the terminal's OSC 52 sequence, which reaches the user's own clipboard even over SSH."""
    owner.app.copy_to_clipboard(text)
    owner.notify("Sent to the clipboard. Under tmux this needs `set -g set-clipboard on`.")


def _for_the_clipboard(table: Table, format_: str) -> str:
    from framing.engine.services.export import render

    if len(table.rows) <= _MOST_COPIED_BYTES // _FEWEST_BYTES_PER_ROW:  # more rows would not fit, so skip rendering
        text = render(table, format_, width=0)
        if len(text.encode()) <= _MOST_COPIED_BYTES:
            return text
    raise InputError("This table is too large for a terminal's clipboard. Export it to a file with e.")
