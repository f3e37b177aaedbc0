"""What `?` shows."""

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.screen import Screen

from framing.tui.actions import offers
from framing.tui.widgets.dialogs import TextDialog


class HelpScreen(TextDialog):
    def __init__(self, title: str, introduction: str, screen: Screen[object]) -> None:
        keys = Table.grid(padding=(0, 2))
        keys.add_column(justify="right", no_wrap=True, style=f"bold {screen.app.current_theme.accent}")
        keys.add_column(no_wrap=True, style="bold")
        keys.add_column()
        in_pane = True
        for offer in offers(screen):
            if in_pane and offer.owner is screen.app:
                in_pane = False
                keys.add_row()
            keys.add_row(Text(offer.key), Text(offer.binding.description), Text(offer.binding.tooltip))
        moving = "Tab moves the focus, and escape leaves a field."
        super().__init__(f"Help: {title}", Group(Text(f"{' '.join(introduction.split())} {moving}\n".lstrip()), keys))
