"""Sets a box's titles only if they have changed, because Textual redraws the whole box whenever one is set."""

from rich.text import Text
from textual.content import Content
from textual.widget import Widget


def set_title(box: Widget, text: str) -> None:
    title = Content(text)
    if title.markup != (box.border_title or ""):
        box.border_title = title


def set_subtitle(box: Widget, text: str | Text) -> None:
    subtitle = Content.from_text(text, markup=False)
    if subtitle.markup != (box.border_subtitle or ""):
        box.border_subtitle = subtitle
