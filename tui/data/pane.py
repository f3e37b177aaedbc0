"""Defines the Data pane, which shows how the corpus is read, what is in it, and what a run got wrong.

The pane has several views, which `VIEWS` lists, and a menu line that switches between them.
"""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from framing.data.corpus import DEMO, SPLITS, Corpus, Split
from framing.data.errors import InputError
from framing.data.inventory import Inventory
from framing.data.options import ReadOptions
from framing.data.wording import counted
from framing.engine.results.table import Table
from framing.engine.services import inspection
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.advice import reworded, show_error
from framing.tui.data.charts import BarChart, ShareMap
from framing.tui.data.documents import DocumentBrowser
from framing.tui.data.inventory import InventoryView
from framing.tui.data.mistakes import MistakeBrowser
from framing.tui.messages import SettingsChosen
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.grid import Grid
from framing.tui.widgets.table_view import TableView

_SUMMARIES = ("counts", "truncation", "lengths", "labels", "shares")
"""These views are shown together if the pane is at least as large as `_ROOMY`."""
_ROOMY = Size(150, 38)
VIEWS = (*_SUMMARIES, "files", "documents", "mistakes")
_WITHOUT_A_CORPUS = ("files", "mistakes")
"""These have something to show even where the corpus is refused."""


class DataPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """This is the corpus that is chosen in Design, read as a study would read it. Lengths are in the tokens of
    Design's model.

    The view files lists every file and every column with its role. Press enter on one to change it. The change is a
    setting, which Design takes over.

    Mistakes are those of a finished run, on the corpus as it was at that run's launch."""
    BINDINGS: ClassVar = [
        action("right_square_bracket,v", "turn(1)", "Next view", "Go to the next view. Also v.", shown_as="]"),
        action("left_square_bracket,V", "turn(-1)", "Previous view", "Go to the view before.", footer=False),
        action("s", "next_split", "Split", "Show labels and documents of one split, or of all."),
        action("R", "reread", "Read again", "Read the corpus again, after its files have changed.", footer=False),
        action("f", "view('files')", "Files", "List the files and columns, and change their roles."),
        action("d", "view('documents')", "Documents", "Browse and search the documents.", footer=False),
        action("m", "view('mistakes')", "Mistakes", "Browse what a finished run got wrong.", footer=False),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.view = VIEWS[0]
        self.corpus: Corpus | None = None
        self.counts, self.shares = TableView(db, "counts", "box"), ShareMap()
        self.truncation = TableView(db, "truncation", "box")
        self.label_bars, self.length_bars = BarChart("labels"), BarChart("lengths")
        self.documents, self.mistakes = DocumentBrowser(), MistakeBrowser(db)
        self.inventory = InventoryView(db)
        self._views: dict[str, Widget] = {
            "counts": self.counts,
            "labels": self.label_bars,
            "shares": self.shares,
            "lengths": self.length_bars,
            "truncation": self.truncation,
            "files": self.inventory,
            "documents": self.documents,
            "mistakes": self.mistakes,
        }
        self._summaries = Container(*(self._views[name] for name in _SUMMARIES), id="summaries")
        self._menu, self._message = Static(id="menu"), Static()
        self._message_box = VerticalScroll(self._message, id="message", classes="box")
        self._wanted: tuple[str, dict[str, str]] | None = None
        self._split: Split | None = None
        self._menu.auto_links = False

    def compose(self) -> ComposeResult:
        yield from (self._menu, self._message_box, self._summaries, self.inventory, self.documents, self.mistakes)

    def on_mount(self) -> None:
        self.length_bars.border_title = "Lengths"
        self._arrange()

    def show_corpus(self, source: str, settings: dict[str, str]) -> None:
        """Show a corpus. It is read again only if the source, or a setting for reading it, has changed."""
        before, self._wanted = self._wanted, (source, settings)
        if self.corpus is None or before is None or _reading(*before) != _reading(source, settings):
            self.corpus = None
            self._say(source, "Reading…")
            self.inventory.show_message("Reading…")
            self.background.load(
                lambda: inspection.inspect(source, settings), self._read, failed=self._unreadable, slow=True
            )
        elif before != self._wanted:
            self._measure(self.corpus)

    def show_mistakes(self, run_ids: tuple[int, ...]) -> None:
        self.mistakes.show(run_ids)
        self.action_view("mistakes")

    def opened(self) -> None:
        if self.corpus is None and not self.background.busy():
            self.action_reread()
        super().opened()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_split" or (self.corpus is not None and self.view in ("labels", "shares", "documents"))

    def action_home(self) -> None:
        view = self._views[self.view]
        grid = view if isinstance(view, Grid) else view.query(Grid).first()
        self.screen.set_focus(self._message_box if self._message_box.display else grid)

    def action_reread(self) -> None:
        self.corpus = None
        self.show_corpus(*self._wanted or (self.source or DEMO, {}))
        self.action_home()

    def action_turn(self, by: int) -> None:
        self.action_view(VIEWS[(VIEWS.index(self.view) + by) % len(VIEWS)])

    def action_view(self, view: str) -> None:
        self.view = view
        self._arrange()
        self.action_home()

    def action_next_split(self) -> None:
        corpus = self.corpus
        if corpus:
            splits = [None, *(s for s in SPLITS if any(s in counts for counts in corpus.counts.values()))]
            self._split = splits[(splits.index(self._split) + 1) % len(splits)]
            self._show_split(corpus)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _ROOMY.width and event.size.height >= _ROOMY.height, "-roomy")
        self.call_after_refresh(self._show_menu)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for name, view in self._views.items():
            if name != self.view and event.widget.has_focus and view in event.widget.ancestors_with_self:
                self.view = name
                self._arrange()

    def on_inventory_view_changed(self, message: InventoryView.Changed) -> None:
        source, settings = self._wanted or (DEMO, {})
        self.show_corpus(source, settings | message.values)
        self.post_message(SettingsChosen(message.values))

    def _read(self, found: inspection.Inspection) -> None:
        """Fill the views with a corpus that has just been read."""
        self.corpus, self._split = found.corpus, None
        self.counts.show(found.counts)
        source, settings = self._wanted or (DEMO, {})
        self.inventory.show(source, settings, found.corpus.files, found.corpus.columns, found.corpus.left_out)
        self.label_bars.show_message("Counting…")
        self.shares.show_table(None)
        self._show_split(found.corpus)
        self._measure(found.corpus)
        self._arrange()
        if self.display and self.view not in _WITHOUT_A_CORPUS:
            self.action_home()

    def _unreadable(self, error: InputError) -> None:
        """Say why the corpus is refused, and still list its files and columns, so that the user can correct them."""
        advice = "Press f to see its files and columns, and to change their roles. The corpus is chosen in Design (1)."
        self._say("The corpus cannot be read", f"{reworded(self, error)}\n\n{advice}")
        source, settings = self._wanted or (DEMO, {})

        def show(found: Inventory) -> None:
            self.inventory.show(source, settings, found.files, found.columns, {})

        def fail(_: InputError) -> None:
            self.inventory.show(source, settings, (), (), {})

        self.background.load(lambda: inspection.inventory(source, settings), show, failed=fail, slow=True)
        if self.view == "files":
            show_error(self, error)

    def _say(self, title: str, message: str) -> None:
        self._message_box.border_title = one_line(title)
        self._message.update(plain(message))
        self._arrange()

    def _show_split(self, corpus: Corpus) -> None:
        split = self._split

        def show(found: tuple[inspection.Bars, Table]) -> None:
            self.label_bars.border_title = f"Documents per label ({split or 'all splits'})"
            self.label_bars.show_bars(found[0])
            self.shares.show_table(found[1])

        self.background.load(lambda: inspection.label_views(corpus, split), show, slot="labels", slow=True)
        self.documents.show(corpus, split)

    def _measure(self, corpus: Corpus) -> None:
        """Count the texts' tokens in the background, and fill the views `lengths` and `truncation`."""
        source, values = self._wanted or (DEMO, {})

        def show(found: tuple[inspection.Bars, Table]) -> None:
            self.length_bars.border_subtitle = f"of {counted(found[0].total, 'measured text')}"
            self.length_bars.show_bars(found[0])
            self.truncation.show(found[1])

        def say(message: str | InputError) -> None:
            self.truncation.show_message(message)
            self.truncation.border_title = "Tokens per text"
            self.length_bars.show_message(reworded(self, message))

        say("Tokenising… A tokenizer that is not here yet is downloaded first.")
        self.background.load(
            lambda: inspection.length_views(corpus, inspection.settings_for(source, values)),
            show,
            slot="lengths",
            failed=lambda error: say(error.within("Tokens cannot be counted")),
            slow=True,
        )

    def _arrange(self) -> None:
        """Show the chosen view, or the message box if that view needs a corpus and there is none."""
        waiting = self.corpus is None and self.view not in _WITHOUT_A_CORPUS
        self._message_box.display = waiting
        self._summaries.display = not waiting and self.view in _SUMMARIES
        for name, view in self._views.items():
            view.set_class(not waiting and name == self.view, "-chosen")
        self._show_menu()
        self.refresh_bindings()

    def _show_menu(self) -> None:
        menu = Content()
        for name in VIEWS:
            entry = Content(f" {name} ").stylize("bold $text-primary on $panel" if name == self.view else "dim")
            menu += entry.stylize(Style.from_meta({"@click": f"view('{name}')"}))
        if self.corpus and self.view != "mistakes":
            name = one_line(self.corpus.name).plain
            room = self.size.width - menu.cell_length - 1
            for wording in (f"{name}: {counted(len(self.corpus.labels), 'label')}, {self.corpus.task}", name):
                about = Content(wording)
                if about.cell_length < room:
                    menu = Content.assemble(menu, " " * (room - about.cell_length), about)
                    break
        self._menu.update(menu)


def _reading(source: str, settings: dict[str, str]) -> tuple[str, dict[str, str]]:
    """Return the source with only those settings that affect how it is read."""
    return source, {name: value for name, value in settings.items() if name in ReadOptions.model_fields}
