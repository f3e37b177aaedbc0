"""The dialog behind each row of the form."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from rich.text import Text
from textual.app import App

from framing.data.corpus import DEMO
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.readers import FILE_READERS
from framing.engine.services.design import CHOICES
from framing.engine.services.draft import Draft
from framing.engine.services.settings import preset_settings
from framing.engine.study.presets import PRESETS
from framing.tui.design.checklists import ArmsChecklist, OrdersChecklist
from framing.tui.design.file_picker import FilePicker
from framing.tui.design.settings_form import SettingsForm
from framing.tui.design.systems import SystemsDialog
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose, Dialog, Prompt

Answer = TypeVar("Answer")


class Editors:
    """Each public method opens a dialog that changes `draft`, and then calls `edited`."""

    def __init__(self, app: App[object], draft: Draft, edited: Callable[[], None]) -> None:
        self._app, self._draft, self._edited = app, draft, edited

    def corpus(self) -> None:
        def choose(source: str) -> None:
            if cleared := self._draft.choose_corpus(source):
                self._app.notify(f"Cleared what was set for the last corpus: {', '.join(cleared)}.")

        picker = FilePicker(
            "Corpus: a file or a folder",
            endings=FILE_READERS,
            folders=True,
            names={DEMO: "invented news items, model-written and model-labelled"},
            other_names=True,
            placeholder="A path, or hf:NAME for a data set on the Hub",
        )
        self._ask(picker, choose)

    def columns(self, doubts: Sequence[AmbiguousColumn]) -> None:
        """One after another. With none, the columns were named unasked, so their settings open."""
        if not doubts:
            self.settings(next((name for name in CHOICES if name in self._draft.settings), None))
        for doubt in reversed(doubts):
            title, options = f"Choose the {doubt.setting.replace('_', ' ')}", {name: name for name in doubt.choices}
            self._ask(Choose(title, options, self._draft.typed(doubt.setting)), partial(self._draft.set, doubt.setting))

    def preset(self) -> None:
        options = {name: Text.assemble((name, "bold"), "\n", one_line(_outline(name), "dim")) for name in PRESETS}
        self._ask(Choose("Preset", options, self._draft.preset), self._setter("chosen_preset"))

    def model(self) -> None:
        names = {self._draft.typed("model"): "in use"}
        for preset, values in PRESETS.items():
            names.setdefault(values["model"], preset)
        placeholder = "A Hugging Face name, or a folder written by save_pretrained"
        picker = FilePicker("Model", folders=True, names=names, other_names=True, placeholder=placeholder)
        self._ask(picker, lambda model: self._draft.set("model", model))

    def orders(self) -> None:
        self._ask(OrdersChecklist(self._draft), self._setter("orders"))

    def arms(self) -> None:
        self._ask(ArmsChecklist(self._draft), lambda arms: self._setter("chosen_arms")(tuple(arms)))

    def name(self) -> None:
        prompt = Prompt("Name of the study", self._draft.name, "Left empty, it is named after its corpus and orders.")
        self._ask(prompt, self._setter("name"))

    def sweep(self) -> None:
        hint = (
            "KEY=V1,V2 with spaces between, such as learning_rate=1e-5,3e-5 replay=0,0.2. Every arm trains with every "
            "combination, and the table sweep chooses each arm's best by validation. Empty sweeps nothing."
        )
        self._ask(Prompt("Sweep", self._draft.typed_sweep, hint), self._draft.set_sweep)

    def systems(self) -> None:
        self._app.push_screen(SystemsDialog(self._draft), lambda _: self._edited())

    def settings(self, start: str | None = None) -> None:
        self._app.push_screen(SettingsForm(self._draft, start), lambda _: self._edited())

    def study_file(self, read: Callable[[str], None]) -> None:
        self._ask(FilePicker("Open a study file", endings=(".toml",)), read)

    def _setter(self, attribute: str) -> Callable[[object], None]:
        return lambda value: setattr(self._draft, attribute, value)

    def _ask(self, dialog: Dialog[Answer], change: Callable[[Answer], None]) -> None:
        def answered(answer: Answer | None) -> None:
            if answer is not None:
                try:
                    change(answer)
                except InputError as error:
                    self._app.notify(str(error), severity="error")
                self._edited()

        self._app.push_screen(dialog, answered)


def _outline(preset: str) -> str:
    settings = preset_settings(preset)
    layers = "all layers" if settings.trainable_layers == "all" else f"the top {settings.trainable_layers} layers"
    return f"  {settings.model.rpartition('/')[2]}, {layers}"
