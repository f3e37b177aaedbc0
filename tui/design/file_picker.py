"""Choosing a file or a folder, by browsing or by typing."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList, Static

from framing.data.errors import InputError
from framing.tui.background import Background
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.options import Options

_MOST_ENTRIES = 500


class _Entry(NamedTuple):
    label: Text
    value: str
    opens: bool = False
    """It is a folder to look into, and not an answer."""


class _Listing(NamedTuple):
    folder: Path
    entries: list[_Entry]
    unlisted: int


class FilePicker(Dialog[str]):
    """Gives a path, relative to the working folder where it lies under it.

    `endings` are those of the files to list; any file can be typed. With `folders`, a folder is an answer too.
    `names` are answers that are no paths, each with a description. `other_names` lets the user type more of them.
    """

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("pageup", "step(-10)", show=False),
        Binding("pagedown", "step(10)", show=False),
    ]
    KEYS = "type, or ↑↓ · enter choose · esc cancel"

    def __init__(
        self,
        title: str,
        *,
        endings: Collection[str] = (),
        folders: bool = False,
        names: Mapping[str, str] | None = None,
        other_names: bool = False,
        placeholder: str = "A path",
    ) -> None:
        super().__init__(title)
        self._endings, self._folders = endings, folders
        self._names, self._other_names = names or {}, other_names
        self._background = Background(self)
        self._folder, self._complained = Path(), False
        self._entries: list[_Entry] = []
        self._typed = Input(placeholder=placeholder, select_on_focus=False, compact=True)
        self._list, self._note = Options(compact=True), Static(classes="hint")
        self._list.can_focus = False

    def body(self) -> ComposeResult:
        yield from (self._typed, self._list, self._note)

    def on_mount(self) -> None:
        self._look()

    def on_input_changed(self) -> None:
        self._look()

    def action_step(self, by: int) -> None:
        if self._entries:
            place = self._list.highlighted
            self._list.highlighted = 0 if place is None else max(0, min(place + by, len(self._entries) - 1))

    def on_input_submitted(self) -> None:
        if self._list.highlighted is not None:
            self._take(self._entries[self._list.highlighted])
        elif typed := self._typed.value.strip():
            folder = self._folder
            self._background.load(lambda: self._meant(folder, typed), self._take, slot="typed", failed=self._complain)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._entries):
            self._take(self._entries[event.option_index])

    def _take(self, entry: _Entry) -> None:
        if entry.opens:
            self._folder = Path(entry.value)
            with self.prevent(Input.Changed):
                self._typed.value = ""
            self._look()
        else:
            self.answer(entry.value)

    def _look(self) -> None:
        folder, typed = self._folder, self._typed.value.strip()
        self._list.highlighted, self._complained = None, False
        self._background.load(lambda: self._listing(folder, typed), self._show, failed=self._complain)

    def _show(self, listing: _Listing) -> None:
        self._entries = listing.entries
        self._list.set_options(entry.label for entry in listing.entries)
        self._list.highlighted = None
        more = f" · {listing.unlisted:,} more: type to narrow" if listing.unlisted else ""
        if not self._complained:
            self._note.update(one_line(f"In {listing.folder}{more}"))

    def _complain(self, error: InputError) -> None:
        self._complained = True
        self._note.update(plain(str(error), self.app.current_theme.error or ""))

    def _meant(self, folder: Path, typed: str) -> _Entry:
        path = _under(folder, typed)
        if typed not in self._names and os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some names)
            return _Entry(Text(), self._spelt(path), opens=path.is_dir() and not self._folders)
        matches = self._listing(folder, typed).entries
        if len(matches) == 1 and not matches[0].opens and matches[0].value not in self._names:
            return matches[0]
        if typed in self._names or (self._other_names and not typed.startswith(("/", ".", "~"))):
            return _Entry(Text(), typed)
        raise InputError(f"{path} does not exist. Check the path.")

    def _listing(self, start: Path, typed: str) -> _Listing:
        wanted = typed.casefold().rpartition("/")[2]
        folder = _under(start, typed[: typed.rfind("/") + 1])
        entries = [
            _Entry(Text.assemble(one_line(name, "bold"), "  ", one_line(about, "dim")), name)
            for name, about in self._names.items()
            if start == Path() and typed.casefold() in name.casefold()
        ]
        try:
            with os.scandir(folder) as scan:
                found = [(_is_folder(item), item.name) for item in scan if wanted in item.name.casefold()]
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return _Listing(folder, entries, 0)
        except OSError as error:
            raise InputError(f"{folder} cannot be listed: {error.strerror}. Choose another folder.") from None
        if not wanted:
            if self._folders:
                entries.append(_Entry(Text("✓ Choose this folder", "bold"), self._spelt(folder)))
            entries.append(_Entry(Text("../"), str(folder.parent), opens=True))
        listed = sorted(
            (not is_folder, name.casefold(), name)
            for is_folder, name in found
            if (is_folder or Path(name).suffix.lower() in self._endings) and (name[0] != "." or wanted[:1] == ".")
        )
        for is_file, _, name in listed[:_MOST_ENTRIES]:
            label = one_line(name if is_file else f"{name}/")
            entries.append(_Entry(label, self._spelt(folder / name), opens=not is_file))
        return _Listing(folder, entries, len(listed[_MOST_ENTRIES:]))

    def _spelt(self, path: Path) -> str:
        if not path.is_relative_to(here := Path.cwd()) or path == here:
            return str(path)
        relative = str(path.relative_to(here))
        return f"./{relative}" if relative in self._names or relative.startswith(("~", "hf:")) else relative


def _under(folder: Path, typed: str) -> Path:
    # The os.path functions leave an unknown ~user as it is, and fold .. without following links.
    return Path(os.path.abspath(folder / os.path.expanduser(typed)))  # noqa: PTH100, PTH111


def _is_folder(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # a link to a place that may not be read
        return False
