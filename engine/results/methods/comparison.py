"""Describes for a methods section what was compared: the orders, the baseline, the other arms and the seeds."""

from collections.abc import Sequence
from itertools import groupby

from framing.data.corpus import Corpus
from framing.data.order_text import is_plain, members, values_in
from framing.data.wording import counted
from framing.engine.metrics import metric_title
from framing.engine.results.methods.sentences import BERTASTIC, Paragraph, Sentence, listed, sentence
from framing.engine.results.pilot import measured_orders
from framing.engine.results.queries import configuration_key
from framing.engine.results.searches import Search
from framing.engine.results.selection import Selection, plural
from framing.engine.store import contents
from framing.engine.store.records import RunRecord
from framing.engine.study.orders import Order, order_name

_MOST_NAMED_ORDERS = 12
_DESIGNS = {
    "paper": "BERTastic",
    "williams": "a Williams design, in which each {unit} takes every position, and follows every other, equally often",
    "all": "the set of all permutations",
    "random": "a random draw of permutations",
    "families-together": "a rule that keeps languages of one family together",
    "families-apart": "a rule that keeps languages of one family apart",
    "largest-first": "a rule that puts the {unit} with the most training documents first",
    "smallest-first": "a rule that puts the {unit} with the fewest training documents first",
}
_MEASURED = {
    "easiest-first": "from the easiest to the hardest",
    "hardest-first": "from the hardest to the easiest",
    "similar-together": "with similar {units} next to each other",
    "similar-apart": "with similar {units} apart",
    "typical-last": "from the least typical to the most typical",
}
_ARMS = {
    "shuffled-then-target": "continued from the baseline with one more stage, in a separate run for each {unit}",
    "shuffled-shards": "trained in as many stages as the order, of the same sizes, each a mix of all its {units}",
    "cumulative": "trained at each stage on all the {units} of the order so far, mixed",
    "single": "trained on one {unit} alone, in a separate run for each",
    "untrained": "had a random classification head and no fine-tuning",
    "english-only": "trained on the English documents alone",
    "translated": "trained in one stage on all {units}, translated into English",
}


def order_text(order: Order) -> str:
    """Write an order as "en + de → fr". Arrows stay clear where the values hold commas."""
    return " → ".join(" + ".join(members(stage)) for stage in order)


def seeds_text(seeds: Sequence[int]) -> str:
    """Write seeds as "3 seeds (0 to 2)"."""
    parts: list[str] = []
    for _, group in groupby(enumerate(sorted(set(seeds))), lambda pair: pair[1] - pair[0]):
        own = [seed for _, seed in group]
        parts += [f"{own[0]} to {own[-1]}"] if len(own) > 2 else map(str, own)
    return f"{counted(len(set(seeds)), 'seed')} ({listed(parts)})"


def comparison_paragraph(selection: Selection, runs: Sequence[RunRecord], corpus: Corpus) -> Paragraph:
    """Describe what was compared. `runs` are the finished runs that train, without those of a pilot."""
    words = {"unit": corpus.unit, "units": plural(corpus.unit)}
    searched = {run.id for search in selection.searches for run in search.runs}
    orders = list(dict.fromkeys(run.order for run in runs if run.arm == "ordered"))
    paragraph = []
    if orders:
        each = f"one {corpus.unit} at a time, in stages" if all(map(is_plain, orders)) else "in stages"
        paragraph.append(
            sentence(
                f"To test the effect of order, we fine-tuned {each} that each began from the weights of the last",
                BERTASTIC,
            )
        )
    stated = [run for run in runs if run.order and run.arm in ("ordered", "shuffled-shards", "cumulative")]
    stated = [run for run in stated if run.id not in searched]
    if stated:
        stated_orders = list(dict.fromkeys(run.order for run in stated))
        paragraph += _orders(stated_orders, corpus)
        paragraph += _origins(selection, words, len(stated_orders))
    for search in selection.searches:
        paragraph += _search(selection, search)
    paragraph += _arms(selection, runs, words)
    paragraph += _seeds(selection, [run for run in runs if run.id not in searched])
    return paragraph


def _orders(orders: list[Order], corpus: Corpus) -> Paragraph:
    if len(orders) == 1:
        paragraph = [sentence(f"The order was {order_text(orders[0])}")]
    elif len(orders) <= _MOST_NAMED_ORDERS:
        paragraph = [sentence(f"The {len(orders)} orders were {listed(map(order_text, orders), ';')}")]
    else:
        paragraph = [sentence(f"We trained {len(orders):,} orders")]
    if any(len(members(stage)) > 1 for order in orders for stage in order):
        paragraph.append(sentence(f"A stage that is written with a plus sign mixed those {plural(corpus.unit)}"))
    if any(sum(len(members(stage)) for stage in order) > len(values_in(order)) for order in orders):
        paragraph.append(
            sentence(f"Where an order names a {corpus.unit} again, it trained on the same documents again")
        )
    return paragraph


def _origins(selection: Selection, words: dict[str, str], count: int) -> Paragraph:
    """Say which designs or rules gave the orders, of which there are `count`."""
    designs, measured, all_designed = [], [], True
    for study in selection.studies:
        for system in contents.definition(selection.loader.db, study).resolved_systems(study.preset):
            if system.searches:
                continue
            kinds = [order_name(text).partition(":")[0] for text in system.orders]
            designs += [_DESIGNS[kind].format(**words) for kind in kinds if kind in _DESIGNS]
            all_designed = all_designed and bool(kinds) and all(kind in _DESIGNS for kind in kinds)
            for name, order in measured_orders(selection.loader.db, study.id, system.name).items():
                measured.append(f"{order_text(order)} ran {_MEASURED[name].format(**words)}")
    paragraph = []
    if designs:
        orders = "the order" if count == 1 else "the orders" if all_designed else "some of the orders"
        paragraph.append(sentence(f"We took {orders} from {listed(designs, ';')}"))
    if measured:
        paragraph.append(
            sentence(
                f"On a pilot seed that no comparison uses, we trained on each {words['unit']} alone, and measured the "
                f"difficulty and the similarity of the {words['units']} by the validation loss, relative to an "
                "untrained model's"
            )
        )
        paragraph.append(sentence(f"By these measures, {listed(measured, ';')}"))
    return paragraph


def _search(selection: Selection, search: Search) -> Paragraph:
    finished = [run for run in search.candidates if run.finished is not None]
    if not finished:
        return []
    sizes = [sum(run.seed == seed for run in finished) for seed in sorted({run.seed for run in finished})]
    metric = metric_title(contents.setup_of(search.db, finished[0]).settings.headline)
    candidates = counted(len({run.order for run in search.candidates}), "order")
    whose = f"For {search.system}, we" if search.system else "We"
    paragraph = [
        sentence(
            f"{whose} searched {candidates} by successive halving, keeping after each seed the best third (at least "
            f"two) by mean validation {metric}"
        ),
        sentence(
            f"The search used {seeds_text([run.seed for run in finished])}, which trained "
            f"{' → '.join(f'{size:,}' for size in sizes)} orders"
        ),
    ]
    if search.tied:
        return [*paragraph, sentence("All orders had the same validation score, so the search had no winner")]
    if not search.winner:
        return [*paragraph, sentence("The search has not ended")]
    paragraph.append(sentence(f"The winner was {order_text(search.winner)}"))
    confirmed = [run.seed for run in search.confirming if run.arm == "ordered" and run.finished is not None]
    if confirmed:
        seeds = seeds_text(confirmed)
        paragraph.append(sentence(f"We tested it against the baseline on {seeds} that played no part in choosing it"))
    return paragraph


def _arms(selection: Selection, runs: Sequence[RunRecord], words: dict[str, str]) -> Paragraph:
    arms = list(dict.fromkeys(run.arm for run in runs))
    paragraph = []
    if "shuffled" in arms and "ordered" in arms:
        paragraph.append(
            sentence(
                f"The baseline, shuffled, was fine-tuned in a single stage on the same training documents as the "
                f"order, with its {words['units']} mixed at random"
            )
        )
    elif "shuffled" in arms:
        paragraph.append(
            sentence(f"The arm shuffled was fine-tuned in a single stage, with the {words['units']} mixed")
        )
    paragraph += [sentence(f"The arm {arm} {_ARMS[arm].format(**words)}") for arm in arms if arm in _ARMS]
    fusions = {}
    for run in selection.finished:
        if run.id in selection.loader.members:
            fusions[run.name] = listed(member.name for member in selection.loader.members[run.id])
    paragraph += [sentence(f"{name} averaged the probabilities of {parts}") for name, parts in fusions.items()]
    return paragraph


def _seeds(selection: Selection, runs: Sequence[RunRecord]) -> Paragraph:
    """Say how many seeds each configuration had.

    The seeds of a search, and those that confirm a sweep's choice, are described elsewhere, with the search or the
    sweep.
    """
    by_configuration: dict[object, set[int]] = {}
    for run in runs:
        if run.id not in selection.confirming:
            key = configuration_key(run, selection.loader.pairing(run))
            by_configuration.setdefault(key, set()).add(run.seed)
    paragraph: list[Sentence] = []
    seeds = sorted(set().union(*by_configuration.values()))
    if seeds and all(len(own) == len(seeds) for own in by_configuration.values()):
        paragraph.append(sentence(f"We ran every configuration with {seeds_text(seeds)}"))
    elif seeds:
        paragraph.append(sentence(f"We used {seeds_text(seeds)} in all, but not every configuration had each"))
    paragraph.append(sentence("Under the same settings, runs of one seed had the same splits and initial weights"))
    for last_seed in {study.last_seed for study in selection.studies if study.last_seed is not None}:
        paragraph.append(
            sentence(
                f"Our rule was to add seeds, up to seed {last_seed}, until the main comparison was decided or more "
                "seeds could not decide it"
            )
        )
    unfinished = sum(run.finished is None for run in selection.runs)
    if unfinished:
        paragraph.append(sentence(f"We left out {counted(unfinished, 'planned run')} that had not finished"))
    return paragraph
