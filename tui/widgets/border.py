"""A box's titles. Textual draws the whole box again whenever one is set, even to what it was."""

from rich.text import Text
from textual.content import Content
from textual.widget import Widget


def set_title(box: Widget, text: str) -> None:
    if (title := Content(text)).markup != (box.border_title or ""):
        box.border_title = title


def set_subtitle(box: Widget, text: str | Text) -> None:
    subtitle = Content.from_text(text, markup=False)
    if subtitle.markup != (box.border_subtitle or ""):
        box.border_subtitle = subtitle
