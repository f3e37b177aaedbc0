import os
import subprocess
from pathlib import Path

import pytest

from tests.support.command import COMMAND

ON_TAB = """
eval "$(_FRAMING_TUI_COMPLETE=source_bash framing-tui)"
COMP_WORDS=(framing-tui "$@") COMP_CWORD=$#
$(complete -p framing-tui | awk '{print $(NF - 1)}') framing-tui
echo "${COMPREPLY[*]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pr", "predict prune"),
        ("run --dr", "--dry-run"),
        ("run --preset ex", "exist-mbert exist-xlmr"),
        ("run --order w", "williams"),
        ("run --arms shuffled,shuffled-s", "shuffled,shuffled-shards"),
        ("resume --set work", "workers"),
        ("table ver", "verdict versus"),
        ("table compare --format te", "text tex tex-fragment"),
        ("table compare --metric ma", "macro_f1"),
        ("predict 1 --format s", "semeval"),
    ],
)
def test_bash_completes(typed, offered, tmp_path):
    environment = {**os.environ, "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    command = ["bash", "-c", ON_TAB, "bash", *typed.split()]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == sorted(offered.split()), done.stderr
    assert not list(tmp_path.iterdir())
