"""Styles live in a .tcss file beside their widget's module, and are read when that module is first needed."""

from pathlib import Path


def stylesheet(module_file: str) -> str:
    """Return the text of the .tcss file beside a module, for `DEFAULT_CSS = stylesheet(__file__)`.

    Textual scopes the rules to the widget that declares them.
    """
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")
