"""A list of options that may be filtered while it is being clicked."""

from textual import events
from textual.widgets import OptionList


class Options(OptionList):
    def on_click(self, event: events.Click) -> None:
        """Ignore a click on an option that has gone, because typing shortened the list after it was drawn."""
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()
