"""Writing a figure or the report of what Compare shows."""

from collections.abc import Callable
from pathlib import Path

from rich.text import Text

from framing.engine.services.figures import FIGURES, write_figure
from framing.engine.services.tables import BuiltTable
from framing.tui.pane import Pane
from framing.tui.widgets.dialogs import Choose, Prompt
from framing.tui.widgets.exporting import ask_for_path


def _write(pane: Pane, prompt: Prompt, work: Callable[[Path], list[str]]) -> None:
    def done(path: Path, warnings: list[str]) -> None:
        pane.notify("\n".join([f"Wrote {path}", *warnings]), timeout=20 if warnings else None)

    def start(path: Path) -> None:
        pane.notify(f"Drawing {path.name}…", timeout=2)
        pane.background.perform(lambda: work(path), lambda warnings: done(path, warnings))

    ask_for_path(pane, pane.background, prompt, start)


def ask_for_figure(pane: Pane, shown: BuiltTable) -> None:
    subject = [] if shown.runs else [shown.study.id], [run.id for run in shown.runs] or None

    def chosen(name: str | None) -> None:
        if name:
            prompt = Prompt("Write the figure to", f"{name}.pdf", "The ending chooses the format: .pdf, .svg or .png.")
            _write(pane, prompt, lambda path: write_figure(pane.db, name, path, *subject, shown.request.metric))

    options = {name: Text.assemble((f"{name:12}", "bold"), summary) for name, summary in FIGURES.items()}
    pane.app.push_screen(Choose("Figure", options, shown.request.table).add_class("-large"), chosen)


def ask_for_report(pane: Pane, shown: BuiltTable) -> None:
    studies = sorted({run.study for run in shown.runs} or {shown.study.id})

    def work(path: Path) -> list[str]:
        from framing.engine.services.report import write_report

        return write_report(pane.db, path, studies, shown.request.metric)

    title = f"Write the report of study {' and '.join(map(str, studies))} to"
    _write(pane, Prompt(title, "report.html", "One page, which needs no network."), work)
