"""Lets the user browse and search a corpus's documents."""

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
from framing.tui.background import Background, in_worker
from framing.tui.colours import language_colour
from framing.tui.data.passage import Passage, language_column, listed_text, whole_text
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose
from framing.tui.widgets.grid import Grid, GridColumn


class DocumentBrowser(Container):
    """Lists the documents that match a search, and previews the one under the cursor."""

    BINDINGS: ClassVar = [
        action("slash", "search", "Search", "Show the documents whose id, text or labels hold these words."),
        action("l", "language", "Only", "Show the documents of one language, or of one value of order_column."),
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

    @in_worker
    async def action_language(self) -> None:
        corpus = self._corpus
        if corpus is None:
            return
        options = {"": "All"}
        for value in corpus.languages:
            options[value] = value if corpus.order_column else f"{value:<3} {language_name(corpus.variety(value))}"
        chosen = await self.app.push_screen_wait(Choose(f"Show one {corpus.unit}", options, self._language))
        if chosen is not None:
            self._language = chosen or None
            self._filter()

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
        corpus = self._corpus
        if corpus:
            wanted = (self._language, self._split, self._search.value)
            self._background.load(lambda: matching(corpus, *wanted), self._found)

    def _found(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        every = f"every {self._corpus.unit}" if self._corpus and self._corpus.order_column else "all languages"
        self._frame.border_title = one_line(f"Documents: {self._language or every}, {self._split or 'all splits'}")
        self._fill()
        self.grid.move_to(0)
        self._show_passage()

    def _fill(self) -> None:
        """Fit the columns to the width, judging by a sample of the documents, and show the list."""
        documents = self.documents
        sample = documents[:: max(1, len(documents) // 200)]
        ids = min(16, max([2, *(len(document.id) for document in (*sample, *documents[-1:]))]))
        corpus = self._corpus
        languages = language_column(corpus.unit, corpus.languages) if corpus else language_column("language", ())
        room = self.grid.size.width - 1 - 5 * Grid.GAP - ids - languages.width - len("split")
        labels = min(max(6, room // 3), max([6, *(len(_labels(document)) for document in sample)]))
        text = GridColumn("text", max(10, room - labels))
        columns = [GridColumn("id", ids), languages, GridColumn("split", 5), GridColumn("labels", labels), text]

        def cells(row: int) -> list[Text]:
            document = documents[row]
            return [
                one_line(document.id),
                one_line(document.language, language_colour(document.language, self.app.current_theme.dark)),
                Text(document.split),
                one_line(_labels(document)),
                listed_text(document.text, document.pair, text.width),
            ]

        self.grid.show(columns, len(documents), cells)

    def _show_passage(self) -> None:
        if not self.documents:
            self._frame.border_subtitle = "none"
            self._passage.show_message("No document matches. Change the search (/), the filter (l) or the split (s).")
            return
        document = self.documents[self.grid.cursor]
        self._frame.border_subtitle = f"{self.grid.cursor + 1:,} of {len(self.documents):,} · PgUp PgDn"
        title = " · ".join(filter(None, (document.id, document.language, document.written_in, document.split)))
        self._passage.show(title, one_line(_labels(document), "bold"), whole_text(document.text, document.pair))


def _labels(document: Document) -> str:
    return "(unlabelled)" if document.labels is None else ", ".join(document.labels) or "(no label)"
