"""The arms: each turns a study's orders into routes. A new arm is one function and one entry in ARMS."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from framing.data.corpus import in_usual_order
from framing.engine.study.orders import Order
from framing.engine.study.settings import Settings
from framing.engine.study.steps import Route, Step

Routes = Iterator[Route]


def _language_sets(orders: Sequence[Order]) -> list[Order]:
    """A baseline trains on just the languages of its order, so that both sides have equal data."""
    return [in_usual_order(languages) for languages in dict.fromkeys(frozenset(order) for order in orders)]


def study_languages(orders: Sequence[Order]) -> Order:
    return in_usual_order(language for order in orders for language in order)


def _untrained(orders: Sequence[Order], settings: Settings) -> Routes:
    yield Route((), study_languages(orders), (Step("untrained", ()),))


def _shuffled(orders: Sequence[Order], settings: Settings) -> Routes:
    for languages in _language_sets(orders):
        yield Route((), languages, (Step("fine-tune", languages),))


def _shuffled_then_target(orders: Sequence[Order], settings: Settings) -> Routes:
    for languages in _language_sets(orders):
        for target in languages:
            replayed = tuple(language for language in languages if language != target and settings.replay)
            yield Route((target,), languages, (Step("fine-tune", languages), Step("fine-tune", (target,), replayed)))


def _ordered(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        steps = (
            Step("fine-tune", (language,), in_usual_order(order[:place]) if settings.replay else ())
            for place, language in enumerate(order)
        )
        yield Route(order, in_usual_order(order), tuple(steps))


def _cumulative(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        steps = (
            Step("fine-tune", in_usual_order(order[: place + 1]), adds=language if place else "")
            for place, language in enumerate(order)
        )
        yield Route(order, in_usual_order(order), tuple(steps))


def _single(orders: Sequence[Order], settings: Settings) -> Routes:
    for language in study_languages(orders):
        yield Route((language,), (language,), (Step("fine-tune", (language,)),))


def _shuffled_shards(orders: Sequence[Order], settings: Settings) -> Routes:
    for order in orders:
        languages = in_usual_order(order)
        steps = (
            Step("fine-tune", languages, in_usual_order(order[:place]), shard_of=language)
            for place, language in enumerate(order)
        )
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
    """How the arm changes the study's settings."""


ARMS: dict[str, Arm] = {
    "shuffled": Arm("all languages mixed: the baseline", _shuffled),
    "ordered": Arm("a stage a language, in order", _ordered),
    "shuffled-then-target": Arm("shuffled, then one language; a run a language", _shuffled_then_target),
    "shuffled-shards": Arm("stages as large as ordered's, each a mix of languages", _shuffled_shards),
    "cumulative": Arm(
        "a stage for the first language, the first two mixed, and so on: an upper reference", _cumulative
    ),
    "single": Arm("one language; a run a language", _single),
    "untrained": Arm("a random head, with its threshold tuned", _untrained),
    "english-only": Arm("english_model on the English documents", _english_only, _with_english_model),
    "translated": Arm("english_model on everything translated into English", _shuffled, _in_english),
}
DEFAULT_ARMS = ("shuffled", "ordered")
BY_ORDER = ("ordered", "shuffled-shards", "cumulative")
"""The arms that have a run for each order."""
FUSION = "fusion"
"""The arm of a run that trains nothing and sums other runs' probabilities."""
