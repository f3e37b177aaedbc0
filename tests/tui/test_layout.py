import ast
import inspect
from importlib import import_module
from pathlib import Path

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
