"""Shows what the study will cost and what is wrong with it, beside the button that launches it."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.theme import Theme
from textual.widgets import Button, Static

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.services.design import Preview, StagePreview
from framing.engine.study.steps import PILOT_SEED
from framing.tui.advice import reworded
from framing.tui.colours import language_colours
from framing.tui.styles import stylesheet
from framing.tui.text import disk_size, duration, one_line, plain, watching_note

_WIDEST_RUN_TITLE = 48
_MOST_LINES_OF_A_FAULT = 2


class LaunchState(NamedTuple):
    preview: Preview | None = None
    faults: tuple[InputError, ...] = ()
    notice: str = ""
    """What must be said about the corpus."""
    languages: tuple[str, ...] = ()
    """The corpus's languages, among which the colours are shared out."""
    activity: str = ""
    """What is under way in the background, such as "planning"."""


class LaunchBox(Horizontal):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.state = LaunchState(activity="starting")
        self.runs = Static()
        """The list of runs. The pane places it where there is room."""
        self._text = Static()
        self._button = Button("l  Launch", "primary", compact=True)
        self._button.can_focus = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield self._text
        yield self._button

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())
        self._redraw()

    def show(self, state: LaunchState) -> None:
        if state != self.state:
            self.state = state
            self._redraw()

    def show_key(self, key: str) -> None:
        self._button.label = f"{key}  Launch"

    def details(self) -> Text:
        """Return all that the box and the list of runs hold, for a dialog."""
        lines = self._summary(self.state.faults)
        if self._valid_preview:
            lines += [Text(note) for note in watching_note(self._valid_preview.forecast.watching_share)]
        return Text("\n").join([*lines, Text(), *self._run_lines()])

    @property
    def _valid_preview(self) -> Preview | None:
        return None if self.state.faults else self.state.preview

    def _redraw(self) -> None:
        state = self.state
        self._text.update(Text("\n").join(self._summary([_shortened(fault) for fault in state.faults])))
        self._text.set_class(bool(state.activity) and not state.faults, "hint")
        self.runs.update(Text("\n").join(self._run_lines()))
        self._button.variant = "default" if state.faults else "primary"
        self.border_title = f"Before launch: {state.activity}…" if state.activity else "Before launch"
        if self._valid_preview and self._valid_preview.warnings:
            self.border_subtitle = f"{counted(len(self._valid_preview.warnings), 'warning')} · v details"
        else:
            self.border_subtitle = "v details"

    def _summary(self, faults: Sequence[InputError]) -> list[Text]:
        state = self.state
        theme = self.app.current_theme
        if faults:
            return [plain(f"✗ {reworded(self, fault)}", theme.error or "") for fault in faults]
        notices = [plain(state.notice, "italic")] if state.notice else []
        if state.preview is None:
            return [Text("The number of runs, the disk space and the time will be shown here."), Text(), *notices]
        warnings = [plain(f"! {reworded(self, warning)}", theme.warning or "") for warning in state.preview.warnings]
        return [*_forecast_lines(state.preview, theme), *notices, *warnings]

    def _run_lines(self) -> list[Text]:
        preview = self._valid_preview
        if preview is None:
            return [Text("The runs are listed once the study has been planned.", "dim")]
        colours = language_colours(self.state.languages, self.app.current_theme.dark)
        width = min(max(one_line(run.title).cell_len for run in preview.runs), _WIDEST_RUN_TITLE)
        lines = []
        for run in preview.runs:
            title = one_line(run.title)
            title.truncate(width, overflow="ellipsis", pad=True)
            stages = Text(" → ").join(_stage_text(stage, colours) for stage in run.stages)
            seed = "pilot " if run.seed == PILOT_SEED else f"seed {run.seed}"
            lines.append(Text.assemble((f"{seed}  ", "dim"), title, "  ", stages or "late fusion"))
        unlisted = preview.forecast.runs - len(preview.runs)
        if unlisted:
            lines.append(Text(f"… and {unlisted:,} more", "dim"))
        return lines


def _shortened(fault: InputError) -> InputError:
    """Cut a long list of faulty rows short, so that the box has room for what to do about them."""
    lines = fault.text.splitlines()
    if len(lines) <= _MOST_LINES_OF_A_FAULT:
        return fault
    return InputError("\n".join(lines[:_MOST_LINES_OF_A_FAULT]) + " (v shows more.)", *fault.fixes)


def _forecast_lines(preview: Preview, theme: Theme) -> list[Text]:
    cost = preview.forecast
    totals = Text(f"{counted(cost.runs, 'run')}, {counted(cost.stages, 'stage')}", "bold")
    work = f": {cost.stages_to_train:,} to train, {cost.stages_to_reuse:,} to reuse"
    if cost.stages_to_rebuild:
        work += f", {cost.stages_to_rebuild:,} to rebuild"
    if cost.stages_to_train + cost.stages_to_rebuild == 0:
        time = "nothing to train"
    elif cost.seconds is None:
        time = "time known after a first stage"
    else:
        time = f"about {duration(cost.seconds)}"
    lines = [Text.assemble(totals, work), Text(f"Up to {disk_size(cost.disk_bytes)} of disk · {time}")]
    lines += [plain(sentence) for sentence in cost.rounds]
    if cost.disk_bytes > cost.free_disk_bytes:
        lines.append(Text(f"! Only {disk_size(cost.free_disk_bytes)} of disk are free.", theme.error or ""))
    return lines


def _stage_text(stage: StagePreview, colours: dict[str, str]) -> Text:
    label = f"{stage.label}✓" if stage.trained else stage.label
    return one_line(label, f"bold {colours.get(stage.language, '')}")
