"""The dialogs that write a figure, the report or the methods section of what Compare shows."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from framing.data.errors import InputError
from framing.engine.services.figures import FIGURES, Drawn, FigureRequest, save_figure
from framing.engine.services.tables import BuiltTable
from framing.tui.advice import in_keys
from framing.tui.background import in_worker
from framing.tui.pane import Pane
from framing.tui.widgets.dialogs import Choose, Prompt, TextDialog
from framing.tui.widgets.exporting import choose_path, copy_text

_METHODS_ENDINGS = (".tex", ".bib", ".txt")


class ChooseFigure(Choose[str]):
    """Gives a figure's name. Its attributes `page_wide` and `with_caption` then hold the two options."""

    BINDINGS: ClassVar = [Binding("w", "toggle_width", show=False), Binding("c", "toggle_caption", show=False)]
    KEYS = "enter choose · w width · c caption · esc cancel"

    def __init__(self, current: str) -> None:
        options = {name: Text.assemble((f"{name:12}", "bold"), summary) for name, summary in FIGURES.items()}
        super().__init__("Figure", options, current)
        self.page_wide = self.with_caption = False
        self._options = Static(self._options_text(), classes="hint")
        self.add_class("-large")

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._options

    def _options_text(self) -> str:
        width = "the whole page" if self.page_wide else "one column"
        caption = "in the picture" if self.with_caption else "as text to paste"
        return f"Width: {width}. Caption: {caption}."

    def action_toggle_width(self) -> None:
        self.page_wide = not self.page_wide
        self._options.update(self._options_text())

    def action_toggle_caption(self) -> None:
        self.with_caption = not self.with_caption
        self._options.update(self._options_text())


class CaptionDialog(TextDialog):
    """Shows the caption of a figure that has been written, and copies it."""

    BINDINGS: ClassVar = [Binding("c", "copy_caption", show=False), Binding("l", "copy_latex", show=False)]
    KEYS = "c copy the caption · l copy a LaTeX float · esc close"

    def __init__(self, drawn: Drawn, path: Path) -> None:
        blocks = [f"Wrote {path}", drawn.caption, *map(in_keys, drawn.warnings)]
        super().__init__("The figure's caption", "\n\n".join(blocks))
        self._drawn, self._path = drawn, path

    def action_copy_caption(self) -> None:
        copy_text(self, self._drawn.caption)

    def action_copy_latex(self) -> None:
        copy_text(self, self._drawn.as_latex(Path(self._path.name)))


@in_worker
async def ask_for_figure(pane: Pane, shown: BuiltTable) -> None:
    dialog = ChooseFigure(shown.request.table)
    name = await pane.app.push_screen_wait(dialog)
    if name is None:
        return
    if name == "versus" and not shown.request.sides:
        raise InputError("The figure versus needs two sides. Press v to choose them, and then g again.")
    prompt = Prompt("Write the figure to", f"{name}.pdf", "The ending chooses the format: .pdf, .svg or .png.")
    path = await choose_path(pane, pane.background, prompt)
    if path is None:
        return
    a, b = shown.request.sides if name == "versus" and shown.request.sides else (None, None)
    request = FigureRequest(
        name,
        studies=[] if shown.runs else [shown.study.id],
        run_ids=[run.id for run in shown.runs] or None,
        metric=shown.request.metric,
        a=a,
        b=b,
        width="page" if dialog.page_wide else None,
        caption=dialog.with_caption,
    )
    pane.notify(f"Drawing {path.name}…", timeout=2, markup=False)
    drawn = await pane.background.call(lambda: save_figure(pane.db, request, path))
    await pane.app.push_screen_wait(CaptionDialog(drawn, path))


@in_worker
async def ask_for_report(pane: Pane, shown: BuiltTable) -> None:
    studies = sorted({run.study for run in shown.runs} or {shown.study.id})
    title = f"Write the report of study {' and '.join(map(str, studies))} to"
    hint = "The report is one web page. For its methods section alone, end with .tex or .txt, and .bib for references."
    path = await choose_path(pane, pane.background, Prompt(title, "report.html", hint))
    if path is None:
        return

    def write() -> list[str]:
        from framing.engine.services.report import write_methods, write_report  # it loads jinja2

        if path.suffix.lower() in _METHODS_ENDINGS:
            write_methods(pane.db, path, studies, shown.request.metric)
            return []
        return [in_keys(warning) for warning in write_report(pane.db, path, studies, shown.request.metric)]

    pane.notify(f"Writing {path.name}…", timeout=2, markup=False)
    warnings = await pane.background.call(write, slow=True)
    pane.notify("\n".join([f"Wrote {path}", *warnings]), timeout=20 if warnings else None, markup=False)
