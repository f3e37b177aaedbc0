"""Actions, each declared once for its key, the footer, the command palette and `?`.

    class Shelf(Pane):
        BINDINGS: ClassVar = [action("r", "reverse", "Reverse", "Turn the order round.")]

        def action_reverse(self) -> None: ...

Any widget may declare them. Textual's `check_action` hides one that does not apply; call `refresh_bindings()` when
its answer changes. Keys are plain characters, which survive tmux and SSH. The app keeps 1 to 6, q, B, T, !, : and ?.
"""

from collections.abc import Iterator
from typing import NamedTuple

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen


def action(keys: str, name: str, label: str, explanation: str, *, footer: bool = True, shown_as: str = "") -> Binding:
    """`keys` run the method `action_NAME`. The footer lists actions in their order, as far as they fit."""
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
    """Those of every widget on show, whether or not it has the focus, and then the app's."""
    nodes: list[DOMNode | App[object]] = [*_shown(screen), screen.app]
    found = (Offer(node, binding) for node in nodes for binding in _declared(node))
    return list({(offer.binding.key, offer.binding.description): offer for offer in found}.values())


def _shown(node: DOMNode) -> Iterator[DOMNode]:
    yield node
    for child in node.displayed_children:
        yield from _shown(child)


def _declared(node: DOMNode) -> Iterator[Binding]:
    for kind in type(node).__mro__:
        if not kind.__module__.startswith("textual."):
            for binding in vars(kind).get("BINDINGS", ()):
                explained = isinstance(binding, Binding) and binding.tooltip
                if explained and node.check_action(binding.action.partition("(")[0], ()):
                    yield binding
