"""Declares each action once, for its key, the footer, the command palette and the help.

    class Shelf(Pane):
        BINDINGS: ClassVar = [action("r", "reverse", "Reverse", "Turn the order round.")]

        def action_reverse(self) -> None: ...

Any widget may declare actions. Textual's `check_action` hides one that does not apply; call `refresh_bindings()` when
its answer changes. Keys are plain characters, which survive tmux and SSH. The app keeps 1 to 6, q, B, T, !, : and ?.
"""

from collections.abc import Iterator
from typing import NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen


def action(keys: str, name: str, label: str, explanation: str, *, footer: bool = True, shown_as: str = "") -> Binding:
    """Bind `keys` to the method `action_NAME`. The footer lists actions in their order, as far as they fit."""
    return Binding(keys, name, label, show=footer, tooltip=explanation, key_display=shown_as or None)


class Offer(NamedTuple):
    """An action that applies now, and the widget that carries it out."""

    owner: DOMNode
    binding: Binding

    @property
    def key(self) -> str:
        first = self.binding.with_key(self.binding.key.split(",")[0], self.binding.key_display)
        return self.owner.app.get_key_display(first)


def offers(screen: Screen[object]) -> list[Offer]:
    """Return the actions of every widget on show, whether or not it has the focus, and then those of the app."""
    found: dict[tuple[str, str], Offer] = {}
    for node in [*_shown(screen), screen.app]:
        for binding in declared_bindings(node):
            name = binding.action.partition("(")[0]
            if binding.tooltip and node.check_action(name, ()):
                found[binding.key, binding.description] = Offer(node, binding)
    return list(found.values())


def declared_bindings(node: DOMNode) -> Iterator[Binding]:
    """Yield the bindings that our own classes give this widget, and not those that it has from Textual's."""
    for kind in type(node).__mro__:
        if not kind.__module__.startswith("textual."):
            for binding in vars(kind).get("BINDINGS", ()):
                if isinstance(binding, Binding):
                    yield binding


def _shown(node: DOMNode) -> Iterator[DOMNode]:
    yield node
    for child in node.displayed_children:
        yield from _shown(child)
