"""A list of options that may be filtered while it is being clicked."""

from textual import events
from textual.widgets import OptionList


class Options(OptionList):
    def on_click(self, event: events.Click) -> None:
        """A click names an option of the list as it was drawn, which typing may have shortened since."""
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()
