import ast
import inspect
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widget import Widget
from textual.widgets import DataTable, Input, OptionList

import framing.tui


def test_every_call_into_the_engine_goes_through_services():
    """import-linter sees modules. This sees what is taken from them."""
    taken = {
        f"{node.module}.{alias.name}": getattr(import_module(node.module), alias.name, inspect)
        for path in Path(framing.tui.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("framing.engine")
        for alias in node.names
    }
    homes = {name: value.__module__ for name, value in taken.items() if inspect.isfunction(value)}
    homes |= {name: name for name, value in taken.items() if inspect.ismodule(value)}
    assert len(homes) > 20
    assert [
        name
        for name, home in homes.items()
        if not home.startswith(("framing.engine.services.", "framing.engine.metrics"))
    ] == []


def test_only_one_module_uses_private_names_of_textual():
    """A private name counts as Textual's if one of its classes has it, and the module does not define it itself."""
    root = Path(framing.tui.__file__).parent
    theirs = set()
    for kind in (App, Screen, Widget, ScrollView, LinuxDriver, DataTable, OptionList, Input):
        for base in kind.__mro__:
            if base.__module__.startswith("textual."):
                theirs.update(re.findall(r"(?:self\.|def )(_[a-z]\w*)", inspect.getsource(base)))
    assert {"_display", "_driver", "_callbacks"} <= theirs

    used = defaultdict(set)
    for path in root.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        assigned = {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
        defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
        names = set()
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("textual._", "rich._")):
                names.add(node.module)
            elif isinstance(node, ast.Attribute) and node.attr in theirs:
                from_super = isinstance(node.value, ast.Call) and ast.unparse(node.value) == "super()"
                if from_super or node.attr not in assigned | defined:
                    names.add(node.attr)
        names.update(name for name in defined & theirs if name.startswith("_on_"))
        if names:
            used[str(path.relative_to(root))] = names
    assert list(used) == ["terminal/internals.py"], dict(used)
    assert len(used["terminal/internals.py"]) == 6
