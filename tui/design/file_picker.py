"""The dialog in which a file or a folder is chosen, by browsing or by typing."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList, Static

from framing.data.errors import InputError
from framing.tui.advice import in_keys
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
    """Whether it is a folder to look into, and not an answer."""


class _Listing(NamedTuple):
    folder: Path
    entries: list[_Entry]
    unlisted: int


class FilePicker(Dialog[str]):
    """Answers with a path, which is relative to the working folder if it lies under it.

    Files with one of the `endings` are listed, but any file can be typed. With `folders`, a folder is an answer too.
    `names` are answers that are not paths, each with a description. `other_names` lets the user type more of them.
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
        self._endings = endings
        self._folders = folders
        self._names = names or {}
        self._other_names = other_names
        self._background = Background(self)
        self._folder = Path()
        self._complained = False
        self._entries: list[_Entry] = []
        self._typed = Input(placeholder=placeholder, select_on_focus=False, compact=True)
        self._note = Static(classes="hint")
        self._list = Options(compact=True)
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
        folder = self._folder
        typed = self._typed.value.strip()
        if self._list.highlighted is not None:
            self._take(self._entries[self._list.highlighted])
        elif typed:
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
        folder = self._folder
        typed = self._typed.value.strip()
        self._list.highlighted = None
        self._complained = False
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
        self._note.update(plain(in_keys(error), self.app.current_theme.error or ""))

    def _meant(self, folder: Path, typed: str) -> _Entry:
        """Return what the typed text stands for: a path, the only file that it matches, or a name."""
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
        """List the folder that the typed text leads to, narrowed by what follows its last slash."""
        typed_folder, slash, wanted = typed.rpartition("/")
        folder = _under(start, typed_folder + slash)
        entries = []
        for name, about in self._names.items():
            if start == Path() and typed.casefold() in name.casefold():
                entries.append(_Entry(Text.assemble(one_line(name, "bold"), "  ", one_line(about, "dim")), name))
        try:
            folders, files = self._scan(folder, wanted)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return _Listing(folder, entries, 0)
        except OSError as error:
            raise InputError(f"{folder} cannot be listed: {error.strerror}. Choose another folder.") from None

        if not wanted:
            if self._folders:
                entries.append(_Entry(Text("✓ Choose this folder", "bold"), self._spelt(folder)))
            entries.append(_Entry(Text("../"), str(folder.parent), opens=True))
        found = [(name, True) for name in folders] + [(name, False) for name in files]
        for name, is_folder in found[:_MOST_ENTRIES]:
            label = one_line(f"{name}/" if is_folder else name)
            entries.append(_Entry(label, self._spelt(folder / name), opens=is_folder))
        return _Listing(folder, entries, max(0, len(found) - _MOST_ENTRIES))

    def _scan(self, folder: Path, wanted: str) -> tuple[list[str], list[str]]:
        """Return the names of the matching folders and files, sorted. Hidden ones match only if a dot is typed."""
        folders = []
        files = []
        with os.scandir(folder) as items:
            for item in items:
                hidden = item.name.startswith(".") and not wanted.startswith(".")
                if hidden or wanted.casefold() not in item.name.casefold():
                    continue
                if _is_folder(item):
                    folders.append(item.name)
                elif Path(item.name).suffix.lower() in self._endings:
                    files.append(item.name)
        return sorted(folders, key=str.casefold), sorted(files, key=str.casefold)

    def _spelt(self, path: Path) -> str:
        """Write a path as the answer. It begins with ./ if it could be taken for a name or a home folder."""
        here = Path.cwd()
        if not path.is_relative_to(here) or path == here:
            return str(path)
        relative = str(path.relative_to(here))
        if relative in self._names or relative.startswith(("~", "hf:")):
            return f"./{relative}"
        return relative


def _under(folder: Path, typed: str) -> Path:
    # The os.path functions leave an unknown ~user as it is, and fold .. without following links.
    return Path(os.path.abspath(folder / os.path.expanduser(typed)))  # noqa: PTH100, PTH111


def _is_folder(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # a link to a place that may not be read
        return False
