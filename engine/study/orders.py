"""Turns what a user types for an order into the orders that it means.

An order is either typed out, as in `en+de,fr,en`, or named, as in `williams`. See `data/order_text.py` for how its
stages are written. "Language" stands here for whatever is ordered: with `order_column`, that column's values.
"""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from framing.data.corpus import in_usual_order
from framing.data.errors import InputError
from framing.data.languages import language_family
from framing.data.notes import UseFlag
from framing.data.order_text import join_values, members, split_order, stage_of, values_in
from framing.data.varieties import named
from framing.data.wording import printable, quote, some
from framing.engine.study.rules import MEASURED_ORDERS

Order = tuple[str, ...]
Languages = tuple[str, ...]

MAX_STAGES = 100_000
MAX_STAGES_IN_AN_ORDER = 300
SEARCH = "search"

_PAPER_ODD_ORDERS = (
    ("en", "fr", "de", "it", "pl", "ru"),
    ("it", "ru", "en", "pl", "de", "fr"),
    ("de", "fr", "ru", "en", "it", "pl"),
)


def too_large(what: str) -> InputError:
    return InputError(
        f"{what} needs more than {MAX_STAGES:,} stages, which is the limit. "
        "Use fewer seeds or languages, or sample the orders with williams or random:N."
    )


def paper(languages: Languages) -> list[Order]:
    """Return BERTastic's six orders: three, and their reverses."""
    missing = [language for language in _PAPER_ODD_ORDERS[0] if language not in languages]
    if missing:
        raise InputError(
            f"The paper's orders need {', '.join(missing)}, which this study lacks.", UseFlag("order", "williams")
        )
    return [order for forward in _PAPER_ODD_ORDERS for order in (forward, forward[::-1])]


def williams(languages: Languages) -> list[Order]:
    """Return a Williams design: every language takes each position, and follows each other one, equally often."""
    count = len(languages)
    first_row = [(place + 1) // 2 if place % 2 else (count - place // 2) % count for place in range(count)]
    square = [tuple(languages[(index + shift) % count] for index in first_row) for shift in range(count)]
    if count % 2:  # an odd number is balanced only together with the mirrored square
        square += [order[::-1] for order in square]
    return square


def every_order(languages: Languages) -> list[Order]:
    if math.factorial(len(languages)) > MAX_STAGES:
        raise too_large(f"Every order of {len(languages)} languages")
    return list(itertools.permutations(languages))


def _by_family(languages: Languages) -> list[list[str]]:
    families: dict[str, list[str]] = {}
    for language in languages:
        families.setdefault(language_family(language), []).append(language)
    return list(families.values())


def families_together(languages: Languages) -> list[Order]:
    return [tuple(itertools.chain.from_iterable(_by_family(languages)))]


def families_apart(languages: Languages) -> list[Order]:
    """Always take a language from the largest other family, which keeps relatives apart wherever that is possible."""
    families = _by_family(languages)
    order: list[str] = []
    previous = None
    while any(families):
        others = [family for family in families if family and family is not previous]
        previous = max(others or families, key=len)
        order.append(previous.pop(0))
    return [tuple(order)]


def random_orders(languages: Languages, count: int) -> list[Order]:
    """Return distinct orders from one fixed sequence, so that random:20 extends random:10."""
    possible = math.factorial(len(languages))
    if count > possible:
        raise InputError(f"{len(languages)} languages have only {possible} orders, not {count}. Use all or search.")
    if count > MAX_STAGES:
        raise too_large(f"random:{count}")
    generator = random.Random(0)
    found: dict[Order, None] = {}
    while len(found) < count:
        found[tuple(sorted(languages, key=lambda _: generator.random()))] = None
    return list(found)


NAMED_ORDERS: dict[str, Callable[[Languages], list[Order]]] = {
    "paper": paper,
    "williams": williams,
    "all": every_order,
    "families-together": families_together,
    "families-apart": families_apart,
}
ONLY_FOR_LANGUAGES = ("paper", "families-together", "families-apart")
_BY_SIZE = {"largest-first": -1, "smallest-first": 1}
ORDER_NAMES = (*NAMED_ORDERS, *_BY_SIZE, *MEASURED_ORDERS, SEARCH)


def order_name(text: str) -> str:
    return text.strip().lower()


def is_search(text: str) -> bool:
    return is_generated(text) and order_name(text).partition(":")[0] == SEARCH


def is_measured(text: str) -> bool:
    return order_name(text) in MEASURED_ORDERS


def is_generated(text: str) -> bool:
    """Return whether the text names an order, as opposed to listing its stages."""
    name = order_name(text)
    return name in ORDER_NAMES or re.fullmatch("(random|search)(:[^,]*)?", name) is not None


def as_order(languages: Iterable[str]) -> Order:
    """Return the order that has one stage for each of these languages."""
    return tuple(stage_of([language]) for language in languages)


def check_trainable(languages: Iterable[str], trainable: Languages) -> None:
    for language in languages:
        if language not in trainable:
            choices = some(as_order(trainable), 30)
            raise InputError(f"The corpus has no training data in {printable(language[:60])}. Choose from {choices}.")


def check_count(specifications: Sequence[str], languages: int, seeds: int) -> None:
    """Refuse named orders that clearly have too many stages, before any of them is made."""
    possible = math.factorial(languages)
    for text in specifications:
        kind, _, number = order_name(text).partition(":")
        if kind == "all":
            count = possible
        elif kind in ("random", SEARCH) and number.isdecimal() and len(number) <= 18:
            count = int(number)
        else:
            continue
        if count <= possible and _expected_stages(languages, count) * seeds > 1.1 * MAX_STAGES:
            raise too_large("This study")


def _expected_stages(languages: int, orders: int) -> float:
    """Estimate how many stages this many random orders would train.

    Orders share the stages of a common prefix, so this is the expected number of distinct prefixes.
    """
    largest = 10**18  # keeps the arithmetic within the range of a float
    total = 0.0
    for length in range(1, languages + 1):
        prefixes = min(math.perm(languages, length), largest)
        total += prefixes * -math.expm1(-min(orders, largest) / prefixes)
    return total


def match_language(name: str, known: Languages) -> str:
    """Return the corpus's own name for what was typed, in any case or as a language's name. Else it stays as typed."""
    if name in known:
        return name
    alike = [language for language in known if language.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    language = named(name, {language: language for language in known})
    return language if language in known else name


def typed_languages(text: str, trainable: Languages) -> Order:
    """Return a typed order's stages, with each language under the corpus's own name. Nothing is checked."""
    stages = []
    for stage in split_order(text):
        whole = match_language(stage, trainable)  # a value such as C++ needs no quotation marks by itself
        names = [whole] if whole in trainable else [match_language(name, trainable) for name in members(stage)]
        stages.append(stage_of(in_usual_order(names)))
    return tuple(stages)


def _typed_order(text: str, trainable: Languages) -> Order:
    order = typed_languages(text, trainable)
    if not order or not all(order) or (len(order) == 1 and set(values_in(order)).isdisjoint(trainable)):
        raise InputError(
            f"{quote(text)} is not an order. List its stages, as in {join_values(trainable[:12])}, "
            f"or use one of {', '.join(ORDER_NAMES)}, search:N, random:N."
        )
    if len(order) > MAX_STAGES_IN_AN_ORDER:
        raise InputError(f"An order can have {MAX_STAGES_IN_AN_ORDER} stages, and this one has {len(order):,}.")
    check_trainable(values_in(order), trainable)
    for before, after in itertools.pairwise(order):
        if before == after:
            raise InputError(
                f"The order {quote(text)} names {before} twice in a row. A language can come back only after another "
                "stage. To train it for longer, raise patience or max_epochs."
            )
    return order


def expand_orders(
    specifications: Sequence[str],
    languages: Languages,
    trainable: Languages,
    sizes: Mapping[str, int] | None = None,
    measured: Mapping[str, Order] | None = None,
) -> list[Order]:
    """Return the orders that these texts mean. With no text, that is the one order of `languages`.

    A named order arranges `languages`, and a typed one may use any of `trainable`. `sizes` counts each language's
    training documents. `measured` holds what each measured order turned out to be, and until then it has a stand-in.
    """
    orders: list[Order] = []
    for text in specifications:
        if not is_generated(text):
            orders.append(_typed_order(text, trainable))
        elif measured and order_name(text) in measured:
            orders.append(measured[order_name(text)])
        else:
            orders += map(as_order, _named_orders(order_name(text), languages, sizes or {}))
    return list(dict.fromkeys(orders)) or [as_order(languages)]


def _named_orders(name: str, languages: Languages, sizes: Mapping[str, int]) -> list[Order]:
    if name == SEARCH:
        if math.factorial(len(languages)) > MAX_STAGES:
            raise InputError(
                f"{len(languages)} languages have too many orders to search them all.", UseFlag("order", "search:100")
            )
        return every_order(languages)
    if name in NAMED_ORDERS:
        return NAMED_ORDERS[name](languages)
    if name in _BY_SIZE:
        return [tuple(sorted(languages, key=lambda language: _BY_SIZE[name] * sizes.get(language, 0)))]
    if name in MEASURED_ORDERS:
        shift = list(MEASURED_ORDERS).index(name) % max(1, len(languages))
        return [languages[shift:] + languages[:shift]]
    count = name.partition(":")[2]
    if not count.isdecimal() or len(count) > 18 or int(count) < 1:
        raise InputError(f"{quote(name)} needs a number of orders, such as random:10 or search:12.")
    return random_orders(languages, int(count))
