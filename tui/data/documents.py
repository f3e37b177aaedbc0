"""Browsing a corpus's documents."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Input

from framing.data.corpus import Corpus, Document, Split
from framing.data.languages import language_name
from framing.engine.services.inspection import matching
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.colours import language_colour
from framing.tui.data.passage import Passage
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.grid import Grid, GridColumn

_LISTED_CHARACTERS = 300


class DocumentBrowser(Container):
    BINDINGS: ClassVar = [
        action("slash", "search", "Search", "Show the documents whose id, text or labels hold these words."),
        action("l", "language", "Language", "Show one language's documents."),
    ]

    def __init__(self) -> None:
        super().__init__(id="documents", classes="browser")
        self.documents: Sequence[Document] = ()
        self.grid, self._passage = Grid(), Passage()
        self._search = Input(placeholder="/ searches ids, texts and labels", compact=True)
        self._frame = Vertical(self.grid, self._search, classes="box")
        self._background = Background(self)
        self._corpus: Corpus | None = None
        self._language: str | None = None
        self._split: Split | None = None

    def compose(self) -> ComposeResult:
        yield from (self._frame, self._passage)

    def show(self, corpus: Corpus, split: Split | None) -> None:
        self._corpus, self._split = corpus, split
        if self._language not in corpus.languages:
            self._language = None
        self._filter()

    def action_search(self) -> None:
        self._search.focus()

    def action_language(self) -> None:
        def choose(language: str | None) -> None:
            if language is not None:
                self._language = language or None
                self._filter()

        if self._corpus:
            options = {"": "All", **{code: f"{code:<4}{language_name(code)}" for code in self._corpus.languages}}
            self.app.push_screen(Choose("Language", options, self._language), choose)

    def on_input_changed(self) -> None:
        self._filter()

    def on_input_submitted(self) -> None:
        self.grid.focus()

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    def on_grid_moved(self) -> None:
        self._show_passage()

    def on_grid_chosen(self) -> None:
        self._passage.read()

    def _filter(self) -> None:
        if corpus := self._corpus:
            wanted = (self._language, self._split, self._search.value)
            self._background.load(lambda: matching(corpus, *wanted), self._found)

    def _found(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._frame.border_title = f"Documents: {self._language or 'all languages'}, {self._split or 'all splits'}"
        self._fill()
        self.grid.move_to(0)
        self._show_passage()

    def _fill(self) -> None:
        documents = self.documents
        sample = documents[:: max(1, len(documents) // 200)]
        ids = min(16, max([2, *(len(document.id) for document in (*sample, *documents[-1:]))]))
        room = self.grid.size.width - 1 - 5 * Grid.GAP - ids - 9
        labels = min(max(6, room // 3), max([6, *(len(_labels(document)) for document in sample)]))
        widths = {"id": ids, "lang": 4, "split": 5, "labels": labels, "text": max(10, room - labels)}

        def cells(row: int) -> list[Text]:
            document = documents[row]
            return [
                one_line(document.id),
                Text(document.language, language_colour(document.language, self.app.current_theme.dark)),
                Text(document.split),
                one_line(_labels(document)),
                one_line(document.text[:_LISTED_CHARACTERS]),
            ]

        self.grid.show([GridColumn(*column) for column in widths.items()], len(documents), cells)

    def _show_passage(self) -> None:
        if not self.documents:
            self._frame.border_subtitle = "none"
            self._passage.show_message("No document matches. Change the search (/), the language (l) or the split (s).")
            return
        document = self.documents[self.grid.cursor]
        self._frame.border_subtitle = f"{self.grid.cursor + 1:,} of {len(self.documents):,} · PgUp PgDn"
        title = f"{document.id} · {document.language} · {document.split}"
        self._passage.show(title, one_line(_labels(document), "bold"), document.text)


def _labels(document: Document) -> str:
    return "(unlabelled)" if document.labels is None else ", ".join(document.labels) or "(no label)"
