import ast
import re
from pathlib import Path

import framing.data
import framing.engine
from framing.tui.advice import in_keys

ONLY_AT_THE_COMMAND_LINE = ("has no effect", "have no effect", "ray start", "pip install", "systemd-run", "--db")


def messages(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    formatted = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    parts = {part for node in formatted for part in node.values}
    yield from ("".join(part.value if isinstance(part, ast.Constant) else "1" for part in f.values) for f in formatted)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings | parts:
            yield node.value


def test_no_message_of_the_engine_names_a_flag_or_a_command_in_the_dashboard():
    paths = [path for package in (framing.data, framing.engine) for path in Path(package.__file__).parent.rglob("*.py")]
    advice = re.compile(r" --[a-z]|`framing-tui \w")
    advising = [text for path in paths for text in messages(path) if advice.search(text)]
    left = [text for text in map(in_keys, advising) if advice.search(text)]
    assert len(advising) > 40
    assert [text for text in left if not any(words in text for words in ONLY_AT_THE_COMMAND_LINE)] == []
