"""Styles live in a .tcss file beside their widget's module, and are read when that module is first needed."""

from pathlib import Path


def stylesheet(module_file: str) -> str:
    """Use it as `DEFAULT_CSS = stylesheet(__file__)`. Textual scopes the rules to the widget that declares them."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")
