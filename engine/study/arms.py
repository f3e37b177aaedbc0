"""Defines the arms, which are the ways of training that a study compares.

Each arm is a function from the study's orders to the runs that it needs. To add one, write such a function and list it
in ARMS.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from framing.data.corpus import in_usual_order
from framing.data.order_text import is_plain, members, stage_of, values_in
from framing.engine.study.orders import Order
from framing.engine.study.settings import Settings
from framing.engine.study.steps import Route, Step

Routes = Iterator[Route]


def _languages_of(order: Order) -> tuple[str, ...]:
    return in_usual_order(values_in(order))


def _language_sets(orders: Sequence[Order]) -> list[tuple[str, ...]]:
    """Return each distinct set of languages that an order has.

    A baseline trains on just the languages of its order, so that both sides have the same data.
    """
    return list(dict.fromkeys(_languages_of(order) for order in orders))


def study_languages(orders: Sequence[Order]) -> tuple[str, ...]:
    return in_usual_order(language for order in orders for language in values_in(order))


def _untrained(orders: Sequence[Order], settings: Settings) -> Routes:
    yield Route((), study_languages(orders), (Step("untrained", ()),))


def _shuffled(orders: Sequence[Order], settings: Settings) -> Routes:
    for languages in _language_sets(orders):
        yield Route((), languages, (Step("fine-tune", languages),))


def _shuffled_then_target(orders: Sequence[Order], settings: Settings) -> Routes:
    for languages in _language_sets(orders):
        for target in languages:
            others = tuple(language for language in languages if language != target)
            last_step = Step("fine-tune", (target,), others if settings.replay else ())
            yield Route((stage_of([target]),), languages, (Step("fine-tune", languages), last_step))


def _ordered(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        steps = []
        for place, stage in enumerate(order):
            own = members(stage)
            earlier = tuple(language for language in _languages_of(order[:place]) if language not in own)
            steps.append(Step("fine-tune", own, earlier if settings.replay else (), mixed=len(own) > 1))
        yield Route(order, _languages_of(order), tuple(steps))


def _cumulative(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        first = members(order[0])
        steps = [Step("fine-tune", first, mixed=len(first) > 1)]
        for place in range(1, len(order)):
            steps.append(Step("fine-tune", _languages_of(order[: place + 1]), adds=order[place]))
        yield Route(order, _languages_of(order), tuple(steps))


def _single(orders: Sequence[Order], settings: Settings) -> Routes:
    for language in study_languages(orders):
        yield Route((stage_of([language]),), (language,), (Step("fine-tune", (language,)),))


def _shuffled_shards(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        languages = _languages_of(order)
        steps = []
        for place, stage in enumerate(order):
            earlier = in_usual_order(order[:place]) if is_plain(order) else order[:place]
            steps.append(Step("fine-tune", languages, earlier, shard_of=stage))
        yield Route(order, languages, tuple(steps))


def _english_only(orders: Sequence[Order], settings: Settings) -> Routes:
    yield Route((), ("en",), (Step("fine-tune", ("en",)),))


def _with_english_model(settings: Settings) -> Settings:
    return settings.model_copy(update={"model": settings.english_model})


def _in_english(settings: Settings) -> Settings:
    return _with_english_model(settings).model_copy(update={"translate_to": "en"})


@dataclass(frozen=True)
class Arm:
    summary: str
    routes: Callable[[Sequence[Order], Settings], Routes]
    adjust: Callable[[Settings], Settings] | None = None
    """This function changes the study's settings for the arm. The arms that use the English model have one."""


ARMS: dict[str, Arm] = {
    "shuffled": Arm("the baseline: one stage on all languages, mixed", _shuffled),
    "ordered": Arm("one stage for each language, in the order", _ordered),
    "shuffled-then-target": Arm("shuffled, then one stage on one language; one run for each", _shuffled_then_target),
    "shuffled-shards": Arm("stages as large as those of ordered, each a mix of all languages", _shuffled_shards),
    "cumulative": Arm("the first language, then the first two mixed, and so on", _cumulative),
    "single": Arm("one language alone; one run for each", _single),
    "untrained": Arm("no training: a random head, with its threshold tuned", _untrained),
    "english-only": Arm("english_model, trained on the English documents", _english_only, _with_english_model),
    "translated": Arm("english_model, trained on everything translated into English", _shuffled, _in_english),
}
DEFAULT_ARMS = ("shuffled", "ordered")
BY_ORDER = ("ordered", "shuffled-shards", "cumulative")
"""The arms that have a run for each order."""
FUSION = "fusion"
"""The arm of a run that trains nothing and sums other runs' probabilities."""
