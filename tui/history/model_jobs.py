"""Using a finished run's model: labelling a file, and exporting it. Both take a while, and show their progress."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.app import ComposeResult

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.store.database import Database
from framing.tui.advice import in_keys
from framing.tui.pane import Pane
from framing.tui.widgets.border import set_subtitle
from framing.tui.widgets.dialogs import Choose, Dialog, Prompt
from framing.tui.widgets.exporting import ask_for_path, whole_path
from framing.tui.widgets.remark import Remark

OnProgress = Callable[[str, int, int], None]
_FORMATS = {
    "csv": ("CSV, with every label's probability", "labelled.csv"),
    "jsonl": ("JSON Lines, with each text as it is", "labelled.jsonl"),
    "semeval": ("SemEval submission: a folder with a file a language", "submission"),
    "exist": ("EXIST submission", "submission.tsv"),
}
_SETTINGS_HINT = (
    "Usually none. KEY=VALUE, such as text_column=body language=de translations=FILE device=cpu; "
    "split=test labels one split, and coarse=true gives the run's coarse labels."
)


class ProgressDialog(Dialog[None]):
    """Shows `work`'s progress and then its report. Hidden, the work goes on, and reports in a notification."""

    KEYS = "esc hide · quitting the dashboard ends it"

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._line = Remark()
        self._progress, self._report = "Starting…", ""

    def body(self) -> ComposeResult:
        yield self._line

    def on_mount(self) -> None:
        self._tell()
        self.set_interval(0.25, self._tell)

    def start(self, pane: Pane, work: Callable[[OnProgress], str]) -> None:
        def progress(phase: str, done: int, total: int) -> None:
            self._progress = f"{phase} {done:,}/{total:,}" if total else phase

        def end(report: str, failed: bool = False) -> None:
            self._report = report = in_keys(report)
            if self not in pane.app.screen_stack:
                pane.app.notify(report, severity="error" if failed else "information", timeout=20)

        pane.app.push_screen(self)
        pane.background.load(
            lambda: work(progress), end, slot=f"job {id(self)}", failed=lambda e: end(str(e), True), slow=True
        )

    def _tell(self) -> None:
        self._line.say(self._report or self._progress)
        set_subtitle(self.query_one("#frame"), "esc close" if self._report else self.KEYS)


@dataclass
class _Labelling:
    """The questions, one after another. Escape at any of them drops it."""

    pane: Pane
    run_ids: list[int]
    source: str = ""
    format: str = ""
    settings: str = ""

    def take_source(self, source: str | None) -> None:
        if source:
            self.source = source
            options = {name: description for name, (description, _) in _FORMATS.items()}
            self.pane.app.push_screen(Choose("Write the labels as", options), self.take_format)

    def take_format(self, format_: str | None) -> None:
        if format_:
            self.format = format_
            self.pane.app.push_screen(Prompt("Settings for reading it", hint=_SETTINGS_HINT), self.take_settings)

    def take_settings(self, settings: str | None) -> None:
        if settings is not None:
            self.settings = settings
            prompt = Prompt("Write to", _FORMATS[self.format][1])
            ask_for_path(self.pane, self.pane.background, prompt, self.take_path, self.source)

    def take_path(self, path: Path) -> None:
        ProgressDialog(f"Labelling {self.source}").start(
            self.pane, lambda progress: self._label(self.pane.db, path, progress)
        )

    def _label(self, db: Database, path: Path, progress: OnProgress) -> str:
        from framing.engine.services import predict
        from framing.engine.services.outputs import check_output
        from framing.engine.services.settings import parse_assignment_line

        settings = parse_assignment_line(self.settings)
        if not path.parent.is_dir():
            raise InputError(f"{path} cannot be written: its folder does not exist.")
        split = settings.pop("split", "last" if self.format in ("semeval", "exist") else "all")
        if (coarse := settings.pop("coarse", "false").lower()) not in ("true", "false"):
            raise InputError(f"coarse is true or false, not {coarse!r}.")
        labelled = predict.predict(
            db, self.run_ids, self.source, settings, progress, split=split, coarse=coarse == "true"
        )
        if self.format == "semeval":
            path.mkdir(exist_ok=True)
        check = partial(check_output, db, inputs=[self.source, settings.get("translations", "")])
        written = predict.write_labelled(labelled, self.format, path, check)
        report = f"Labelled {counted(len(labelled.documents), 'text')}. Wrote {', '.join(map(str, written))}."
        return "\n".join([report, *labelled.scores, *(f"Warning: {warning}" for warning in labelled.warnings)])


def label_file(pane: Pane, run_ids: list[int]) -> None:
    from framing.data.readers import FILE_READERS
    from framing.tui.design.file_picker import FilePicker

    picker = FilePicker(
        "Texts to label", endings=FILE_READERS, folders=True, other_names=True, placeholder="A path, or hf:NAME"
    )
    pane.app.push_screen(picker, _Labelling(pane, run_ids).take_source)


def export_model(pane: Pane, run_id: int) -> None:
    def work(folder: str, progress: OnProgress) -> str:
        from framing.engine.services import model_export

        path = whole_path(folder)
        warnings = [f"Warning: {warning}" for warning in model_export.export_model(pane.db, run_id, path, progress)]
        return "\n".join([f"Wrote {path}.", *warnings])

    def start(folder: str | None) -> None:
        if folder:
            ProgressDialog(f"Exporting run {run_id}").start(pane, lambda progress: work(folder, progress))

    pane.app.push_screen(Prompt("Export the model to", f"run-{run_id}-model", "A new or empty folder."), start)
