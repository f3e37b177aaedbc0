"""Every setting's value in force, by group."""

from rich.text import Text
from textual.widgets.option_list import Option

from framing.engine.services.draft import Draft
from framing.engine.study.settings import SETTING_GROUPS, Settings
from framing.tui.styles import stylesheet
from framing.tui.text import one_line
from framing.tui.widgets.options import Options


class SettingsList(Options):
    """An option's id is its setting's name."""

    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self, classes: str | None = None) -> None:
        super().__init__(compact=True, classes=classes)
        self._shown: object = None

    @property
    def current(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def show(self, draft: Draft, wanted: str = "") -> None:
        values = {name: (draft.typed(name), name in draft.settings) for name in Settings.model_fields}
        if (values, wanted) == self._shown:
            return
        self._shown, current, top = (values, wanted), self.current, self.scroll_y
        width = max(map(len, values))
        options = []
        for title, group in SETTING_GROUPS.items():
            names = [
                name
                for name, field in group.model_fields.items()
                if wanted.casefold() in f"{name} {title} {field.description}".casefold()
            ]
            options += [Option(Text(title, "bold"), disabled=True)] if names else []
            for name in names:
                value, changed = values[name]
                line = Text.assemble(f"{'*' if changed else ' '} {name:<{width}}  ", one_line(value))
                line.stylize("bold" if changed else "")
                options.append(Option(line, id=name))
        self.set_options(options)
        self.scroll_y = top
        self.go_to(current)

    def go_to(self, *names: str | None) -> None:
        """To the first of these settings that is listed, or else to the top."""
        listed = [option.id for option in self.options]
        name = next((name for name in (*names, *listed) if name and name in listed), None)
        self.highlighted = listed.index(name) if name else None
