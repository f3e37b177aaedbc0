"""From what a user types for an order to the orders that it means."""

import itertools
import math
import random
from collections.abc import Callable, Mapping, Sequence

from framing.data.errors import InputError
from framing.data.languages import find_language, language_family
from framing.data.varieties import named

Order = tuple[str, ...]

MAX_STAGES = 100_000

_PAPER_ODD_ORDERS = ("en,fr,de,it,pl,ru", "it,ru,en,pl,de,fr", "de,fr,ru,en,it,pl")


def too_large(what: str) -> InputError:
    return InputError(
        f"{what} means more than {MAX_STAGES:,} stages, too many to be meant. "
        "Use fewer seeds or languages, or sample the orders with williams or random:N."
    )


def paper(languages: Order) -> list[Order]:
    odd = [tuple(order.split(",")) for order in _PAPER_ODD_ORDERS]
    if missing := [language for language in odd[0] if language not in languages]:
        raise InputError(f"The paper's orders need {', '.join(missing)}, which this study lacks. Try williams.")
    return [order for forward in odd for order in (forward, forward[::-1])]


def williams(languages: Order) -> list[Order]:
    """Every language takes each position, and follows each other language, equally often."""
    n = len(languages)
    first = [(place + 1) // 2 if place % 2 else (n - place // 2) % n for place in range(n)]
    square = [tuple(languages[(index + shift) % n] for index in first) for shift in range(n)]
    return square + [order[::-1] for order in square] if n % 2 else square


def every_order(languages: Order) -> list[Order]:
    if math.factorial(len(languages)) > MAX_STAGES:
        raise too_large(f"Every order of {len(languages)} languages")
    return list(itertools.permutations(languages))


def _by_family(languages: Order) -> list[list[str]]:
    families: dict[str, list[str]] = {}
    for language in languages:
        families.setdefault(language_family(language), []).append(language)
    return list(families.values())


def families_together(languages: Order) -> list[Order]:
    return [tuple(itertools.chain.from_iterable(_by_family(languages)))]


def families_apart(languages: Order) -> list[Order]:
    """Always taking from the largest other family keeps relatives apart wherever that is possible."""
    families, previous, order = _by_family(languages), None, []
    while any(families):
        others = [family for family in families if family and family is not previous]
        previous = max(others or families, key=len)
        order.append(previous.pop(0))
    return [tuple(order)]


def random_orders(languages: Order, count: int) -> list[Order]:
    """A fixed sequence of distinct orders, so that random:20 extends random:10."""
    if count > (possible := math.factorial(len(languages))):
        raise InputError(f"{len(languages)} languages have only {possible} orders, not {count}. Use all or search.")
    if count > MAX_STAGES:
        raise too_large(f"random:{count}")
    generator = random.Random(0)
    found: dict[Order, None] = {}
    while len(found) < count:
        found[tuple(sorted(languages, key=lambda _: generator.random()))] = None
    return list(found)


NAMED_ORDERS: dict[str, Callable[[Order], list[Order]]] = {
    "paper": paper,
    "williams": williams,
    "all": every_order,
    "families-together": families_together,
    "families-apart": families_apart,
}
_BY_SIZE = {"largest-first": -1, "smallest-first": 1}
SEARCH = "search"
ORDER_NAMES = (*NAMED_ORDERS, *_BY_SIZE, SEARCH)


def is_search(order: str) -> bool:
    return order.strip().lower().partition(":")[0] == SEARCH


def is_generated(order: str) -> bool:
    name = order.strip().lower()
    return name in ORDER_NAMES or name.startswith(("random", SEARCH))


def check_trainable(languages: Sequence[str], trainable: Order) -> None:
    for language in languages:
        if language not in trainable:
            raise InputError(f"The corpus has no training data in {language}. Choose from {', '.join(trainable)}.")


def check_count(specifications: Sequence[str], languages: int, seeds: int) -> None:
    """Refuse generated orders that clearly have too many stages, before any is made."""
    possible = math.factorial(languages)
    for text in specifications:
        kind, _, number = text.strip().lower().partition(":")
        drawn = kind in ("random", SEARCH) and number.isdecimal() and len(number) <= 18
        count = int(number) if drawn else possible if kind == "all" else 0
        if count <= possible:
            starts = (min(math.perm(languages, length), 10**18) for length in range(1, languages + 1))
            stages = sum(-n * math.expm1(-min(count, 10**18) / n) for n in starts)  # those that random draws reach
            if stages * seeds > 1.1 * MAX_STAGES:
                raise too_large("This study")


def typed_languages(text: str, trainable: Order) -> Order:
    """As the corpus names them. What names no language stays as it is."""
    names = (name.strip() for name in text.split(",") if name.strip())
    return tuple(named(name, dict(zip(trainable, trainable, strict=True))) for name in names)


def _typed_order(text: str, trainable: Order) -> Order:
    order = typed_languages(text, trainable)
    if not order or not all(name in trainable or find_language(name) for name in order):
        raise InputError(
            f"{text!r} is not an order. List languages, such as {','.join(trainable)}, "
            f"or use one of {', '.join(ORDER_NAMES)}, search:N, random:N."
        )
    check_trainable(order, trainable)
    if len(set(order)) < len(order):
        raise InputError(f"The order {text} names a language twice. Name each once.")
    return order


def expand_orders(
    specifications: Sequence[str], languages: Order, trainable: Order, sizes: Mapping[str, int] | None = None
) -> list[Order]:
    """Named orders arrange `languages`; a typed one may use any of `trainable`. `sizes` count training documents."""
    orders: list[Order] = []
    for text in specifications:
        name = text.strip().lower()
        if name == SEARCH:
            if math.factorial(len(languages)) > MAX_STAGES:
                raise InputError(f"{len(languages)} languages have too many orders to search all. Try search:100.")
            orders += every_order(languages)
        elif name in NAMED_ORDERS:
            orders += NAMED_ORDERS[name](languages)
        elif name in _BY_SIZE:
            orders.append(tuple(sorted(languages, key=lambda code: _BY_SIZE[name] * (sizes or {}).get(code, 0))))
        elif is_generated(name):
            kind, _, count = name.partition(":")
            if kind not in ("random", SEARCH) or not count.isdecimal() or len(count) > 18 or int(count) < 1:
                raise InputError(f"{text!r} needs a number of orders, such as random:10 or search:12.")
            orders += random_orders(languages, int(count))
        else:
            orders.append(_typed_order(text, trainable))
    return list(dict.fromkeys(orders)) or [languages]
