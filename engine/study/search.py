"""Searches for the best order by successive halving over seeds.

The first seed trains every candidate. Each further seed trains the best third of them, by validation score.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from framing.data.errors import InputError
from framing.data.order_text import values_in
from framing.engine.study.orders import Order


def round_sizes(candidates: int, seeds: int) -> list[int]:
    """Return how many orders each of the selecting seeds trains."""
    sizes = [candidates]
    while len(sizes) < seeds:
        sizes.append(_kept(sizes[-1]))
    return sizes


def describe_rounds(candidates: int, selecting: range) -> str:
    sizes = " → ".join(f"{size:,}" for size in round_sizes(candidates, len(selecting)))
    return (
        f"The search trains {sizes} orders on seeds {selecting[0]} to {selecting[-1]}, then the winner against "
        f"shuffled on seeds {selecting.stop} to {selecting.stop + len(selecting) - 1}."
    )


def survivors(validation: Mapping[Order, Sequence[float]], seeds: int) -> list[Order]:
    """Return the best third of the last round's orders, or the winner alone once there have been `seeds` rounds.

    `validation` has a score for each round that an order took part in. Of two equal orders, the earlier one wins.
    """
    rounds = max(map(len, validation.values()))
    remaining = [order for order, scores in validation.items() if len(scores) == rounds]
    remaining.sort(key=lambda order: -round(fmean(validation[order]), 12))
    return remaining[: 1 if rounds >= seeds else _kept(len(remaining))]


def check_candidates(orders: Sequence[Order]) -> None:
    if len(orders) < 2:
        raise InputError("A search needs two orders or more to choose from. Use more languages, or a larger search:N.")
    if len({frozenset(values_in(order)) for order in orders}) > 1:
        raise InputError("A search compares orders of the same languages. Leave out those of others, or set languages.")


def _kept(count: int) -> int:
    return max(2, math.ceil(count / 3))
