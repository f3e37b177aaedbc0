"""Labels a file with a finished run's model, or exports that model. Both take a while, and show their progress."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textual.app import ComposeResult

from framing.data.errors import InputError
from framing.data.notes import Note, SetSettings, UseFlag, as_note
from framing.data.wording import counted
from framing.engine.store.database import Database
from framing.tui.advice import in_keys
from framing.tui.pane import Pane
from framing.tui.widgets.border import set_subtitle
from framing.tui.widgets.dialogs import Choose, Dialog, Prompt
from framing.tui.widgets.exporting import absolute_path, choose_path
from framing.tui.widgets.remark import Remark

OnProgress = Callable[[str, int, int], None]
"""A job calls this with the name of its phase, how much of the phase is done, and the total."""


class _Format(NamedTuple):
    description: str
    path: str
    """The output path that the prompt proposes."""
    split: str
    """The split that is labelled by default: "all", or "last" for test if the source has it and otherwise dev."""


_FORMATS = {
    "csv": _Format("CSV, with every label's probability", "labelled.csv", "all"),
    "jsonl": _Format("JSON Lines, with each text as it is", "labelled.jsonl", "all"),
    "semeval": _Format("SemEval submission: a folder with a file for each language", "submission", "last"),
    "exist": _Format("EXIST submission", "submission.tsv", "last"),
}
_SETTINGS_HINT = (
    "You usually need none. Otherwise give KEY=VALUE, such as text_column=body, language=de, translations=FILE or "
    "device=cpu, with spaces between. split=test labels one split, and coarse=true gives the run's coarse labels."
)


class ProgressDialog(Dialog[None]):
    """Shows a job's progress and then its report. If the user hides it, the job goes on, and reports in a notice."""

    KEYS = "esc hide · quitting the dashboard ends it"

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._line = Remark()
        self._progress = "Starting…"
        self._report = ""

    def body(self) -> ComposeResult:
        yield self._line

    def on_mount(self) -> None:
        self._show()
        self.set_interval(0.25, self._show)

    async def run_job(self, pane: Pane, job: Callable[[OnProgress], str]) -> None:
        """Open the dialog and run the job, which returns the text of its report."""
        pane.app.push_screen(self)
        failed = False
        try:
            # The job writes files, but `read` is used so that quitting does not wait for it.
            self._report = await pane.background.read(lambda: job(self._record_progress), slow=True)
        except InputError as error:
            self._report = _with_typed_settings(error)
            failed = True
        if self not in pane.app.screen_stack:
            pane.notify(self._report, severity="error" if failed else "information", timeout=20)

    def _record_progress(self, phase: str, done: int, total: int) -> None:
        """Store the progress for the timer to show. The job's thread calls this, so it must not touch a widget."""
        self._progress = f"{phase} {done:,}/{total:,}" if total else phase

    def _show(self) -> None:
        self._line.say(self._report or self._progress)
        set_subtitle(self.query_one("#frame"), "esc close" if self._report else self.KEYS)


def _with_typed_settings(message: InputError | Note) -> str:
    """Return a message's text, followed by its fixes as advice on what to type into the prompt for settings.

    The usual wording of a fix sends the user to the Design pane, whose settings do not apply to labelling.
    """
    sentences = [message.text]
    for fix in message.fixes:
        if isinstance(fix, SetSettings):
            typed = shlex.join(f"{name}={value}" for name, value in fix.values.items())
            sentences.append(fix.sentence(f"start again, and give {typed} as a setting"))
        elif isinstance(fix, UseFlag) and fix.name in ("split", "coarse"):
            sentences.append(fix.sentence(f"start again, and give {fix.name}={fix.value or 'true'} as a setting"))
        else:
            sentences.append(in_keys(InputError("", fix)))
    return " ".join(sentences)


async def label_file(pane: Pane, run_ids: list[int]) -> None:
    """Ask for the texts, a format, settings and an output path, and then label the texts with these runs' models."""
    from framing.data.readers import FILE_READERS
    from framing.tui.design.file_picker import FilePicker

    picker = FilePicker(
        "Texts to label", endings=FILE_READERS, folders=True, other_names=True, placeholder="A path, or hf:NAME"
    )
    source = await pane.app.push_screen_wait(picker)
    if not source:
        return
    descriptions = {name: format_.description for name, format_ in _FORMATS.items()}
    format_ = await pane.app.push_screen_wait(Choose("Write the labels as", descriptions))
    if format_ is None:
        return
    settings = await pane.app.push_screen_wait(Prompt("Settings for reading it", hint=_SETTINGS_HINT))
    if settings is None:
        return
    path = await choose_path(pane, pane.background, Prompt("Write to", _FORMATS[format_].path), source)
    if path is None:
        return
    job = partial(_label, pane.db, run_ids, source, format_, settings, path)
    await ProgressDialog(f"Labelling {source}").run_job(pane, job)


def _label(
    db: Database, run_ids: list[int], source: str, format_: str, typed: str, path: Path, progress: OnProgress
) -> str:
    """Label the source, write the output, and return the report. `typed` is the user's line of KEY=VALUE pairs."""
    from framing.engine.services import predict
    from framing.engine.services.outputs import check_output
    from framing.engine.services.settings import parse_assignment_line

    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: its folder does not exist.")
    settings = parse_assignment_line(typed)
    split = settings.pop("split", _FORMATS[format_].split)
    coarse = settings.pop("coarse", "false").lower()
    if coarse not in ("true", "false"):
        raise InputError(f"coarse is true or false, not {coarse!r}.")

    labelled = predict.predict(db, run_ids, source, settings, progress, split=split, coarse=coarse == "true")
    if format_ == "semeval":
        path.mkdir(exist_ok=True)
    check = partial(check_output, db, inputs=[source, settings.get("translations", "")])
    written = predict.write_labelled(labelled, format_, path, check)
    lines = [f"Labelled {counted(len(labelled.documents), 'text')}. Wrote {', '.join(map(str, written))}."]
    lines += labelled.scores
    lines += [f"Warning: {_with_typed_settings(as_note(warning))}" for warning in labelled.warnings]
    return "\n".join(lines)


async def export_model(pane: Pane, run_id: int) -> None:
    prompt = Prompt("Export the model to", f"run-{run_id}-model", "Name a new or an empty folder.")
    folder = await pane.app.push_screen_wait(prompt)
    if not folder:
        return

    def export(progress: OnProgress) -> str:
        from framing.engine.services import model_export

        path = absolute_path(folder)
        warnings = model_export.export_model(pane.db, run_id, path, progress)
        return "\n".join([f"Wrote {path}.", *(f"Warning: {in_keys(warning)}" for warning in warnings)])

    await ProgressDialog(f"Exporting run {run_id}").run_job(pane, export)
