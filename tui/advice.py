"""The engine's messages advise in flags and commands. In the dashboard, they name its keys instead."""

import re

from textual.dom import DOMNode

_SETTING = re.compile(r"--set (\w+)(?==)")
_IN_KEYS = {
    r"use --seeds (\d+)": r"press S in Design, and give \1",
    r"Use --seeds 5": "Press S in Design, and give 5",
    r"with --order search:12 --seeds 5": "in Design: o has the order search:12, and S the seeds",
    r"with, for example, --sweep (\S+)\.": r"from Design, where W takes a sweep such as \1.",
    r" A corpus goes after --data\.": " Press c to choose a corpus.",
    r', such as --a ".*" --b ".*"\.': ": press v.",
    r"`framing-tui figure` (.*) --format tex-fragment": r"g in Compare \1 the ending .tex",
    r"`framing-tui report`": "r in Compare",
    r"--metric has": "The metric has",
    r"--coarse needs": "coarse=true needs",
    r"Give -o a folder": "Name a folder",
    r"(use|Name another with|Choose with) --db": r"\1 --db when starting framing-tui",
    r"`framing-tui add-seeds (\d+)` makes": r"Adding \1 (+ in Compare) makes",
    r"is for `framing-tui add-seeds` on": "is for adding seeds (+) to",
    r"`framing-tui add-seeds \d+`": "press + in Compare",
    r"`framing-tui resume`": "R in History (4)",
    r"`framing-tui runs`": "History (4)",
    r"`framing-tui run`": "l in Design (1)",
    r"`framing-tui pin \d+`": "Pinning it (p in History)",
    r"`framing-tui doctor`": "The doctor (d in Engine)",
    r"Run `framing-tui prune`": "Prune weights (p in Engine)",
    r"run `framing-tui prune`": "prune (p in Engine)",
    r"`framing-tui prune` does": "p in Engine does",
    r"Run `framing-tui stop --force`": "End it (X in Engine)",
    r"`framing-tui stop --force`": "X in Engine (6)",
}


def in_keys(message: str) -> str:
    """For where the settings are typed on the spot."""
    for pattern, wording in _IN_KEYS.items():
        message = re.sub(pattern, wording, message)
    return _SETTING.sub(r"\1", message)


class Adviser:
    def __init__(self) -> None:
        self.settings: dict[str, list[str]] = {}
        """By tab, those that its last such message named."""

    def reworded(self, message: str, tab: str) -> str:
        if not (names := list(dict.fromkeys(_SETTING.findall(message)))):
            return in_keys(message)
        self.settings[tab] = names
        return f"{in_keys(message)} Press ! to change {'it' if len(names) == 1 else 'them'}."


def reworded(place: DOMNode, message: str) -> str:
    """For a message that `place` shows."""
    panes = getattr(place.app, "panes", {})
    tab = next(
        (name for name, pane in panes.items() if pane in place.ancestors_with_self), getattr(place.app, "tab", "")
    )
    return getattr(place.app, "adviser", Adviser()).reworded(message, tab)
