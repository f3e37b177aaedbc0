"""What the study will cost, what is wrong with it, and the button that launches it."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Button, Static

from framing.data.wording import counted
from framing.engine.services.design import Preview
from framing.tui.advice import reworded
from framing.tui.design.preview_text import forecast_lines, run_lines
from framing.tui.styles import stylesheet
from framing.tui.text import plain, watching_note


class LaunchBox(Horizontal):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.preview: Preview | None = None
        self.fault = ""
        self.notice = ""
        self.activity = ""
        self.runs = Static()
        """For the pane to place where there is room."""
        self._text = Static()
        self._button = Button("l  Launch", "primary", compact=True)
        self._button.can_focus = False
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield self._text
        yield self._button

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def show_key(self, key: str) -> None:
        self._button.label = f"{key}  Launch"

    def redraw(self) -> None:
        theme = self.app.current_theme
        if (state := (self.preview, self.fault, self.notice, self.activity, theme.name)) == self._drawn:
            return
        self._drawn = state
        self._text.update(Text("\n").join(self._summary()))
        self.runs.update(Text("\n").join(self._runs()))
        self.border_title = f"Before launch: {self.activity}…" if self.activity else "Before launch"
        warnings = len(self.preview.warnings) if self.preview and not self.fault else 0
        self.border_subtitle = f"{counted(warnings, 'warning')} · v details" if warnings else "v details"
        self._button.variant = "default" if self.fault else "primary"
        self._text.set_class(bool(self.activity) and not self.fault, "hint")

    def details(self) -> Text:
        saving = watching_note(self.preview.forecast.watching_share) if self.preview and not self.fault else []
        return Text("\n").join([*self._summary(), *map(Text, saving), Text(), *self._runs()])

    def _summary(self) -> list[Text]:
        theme = self.app.current_theme
        notice = [plain(self.notice, "italic")] if self.notice else []
        if self.fault:
            lines = [plain(f"✗ {reworded(self, self.fault)}", theme.error or "")]
        elif self.preview is None:
            lines = [Text("Runs, stages, disk and time will show here."), Text(), *notice]
        else:
            lines = [*forecast_lines(self.preview, theme), *notice, *self._warnings(self.preview)]
        return lines

    def _warnings(self, preview: Preview) -> list[Text]:
        text = reworded(self, "\n".join(f"! {warning}" for warning in preview.warnings))
        return [plain(text, self.app.current_theme.warning or "")] if text else []

    def _runs(self) -> list[Text]:
        if self.fault or self.preview is None:
            return [Text("The runs are listed once the study has been planned.", "dim")]
        return run_lines(self.preview, self.app.current_theme)
