"""The table `power`: how many seeds each of the verdict's contrasts would need, for effects of several sizes."""

from framing.engine.results.selection import Selection
from framing.engine.results.statistics.power import Noise, plausible_range, seeds_to_add
from framing.engine.results.statistics.significance import Finding
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.findings import margin
from framing.engine.results.tables.layout import SEEDS, assemble, legend
from framing.engine.results.tables.verdict import judged
from framing.engine.study.definition import FEWEST_SEEDS

_USUAL_EFFECTS = (0.5, 1, 2, 3, 5)
_COLUMNS = [
    Column("name", "Contrast"),
    Column("effect", "Effect", "score"),
    Column("sentence", "Seeds needed"),
    Column("seeds_to_add", "Seeds to add", "integer"),
    Column("smallest_effect", "Floor", "score"),
    SEEDS,
]
_NOTES = [
    legend(
        "Seeds needed are for a new study that finds an effect of that size four times in five. A forecast from few "
        "seeds is rough: the range holds the true number about nine times in ten."
    ),
    legend(
        "Seeds to add are for this study. It takes more of them, since a later look is tested strictly. The cell is "
        "empty where no number is enough."
    ),
    legend(
        "Floor estimates the smallest effect that any number of seeds can find on this test set. From few seeds it is "
        "rough, and it can move far as seeds are added."
    ),
]


def power(selection: Selection) -> Table:
    effects = selection.options("effect").effect or sorted({*_USUAL_EFFECTS, margin(selection)} - {0})
    tested = [(part.cohort.name, f) for part in judged(selection) for f in part.findings if f.p is not None]
    if not tested:
        text = f"A forecast needs a verdict to start from, and so {FEWEST_SEEDS} finished seeds or more."
        selection.remark("advice", text)
    sections = [(name, [_row(finding, effect / 100, len(tested)) for effect in effects]) for name, finding in tested]
    return assemble("power", f"Seeds needed for an effect in test {selection.metric_title}", _COLUMNS, sections, _NOTES)


def _row(finding: Finding, effect: float, contrasts: int) -> Row:
    noise = Noise.of(finding, contrasts)
    needed = noise.seeds(effect)
    low, high = plausible_range(finding, effect, contrasts)
    return {
        "contrast": finding.contrast.key,
        "name": finding.contrast.title,
        "effect": effect,
        "sentence": _seeds_needed(needed, low, high),
        "seeds_needed": needed,
        "seeds_low": low,
        "seeds_high": high,
        "seeds_to_add": seeds_to_add(finding, effect, contrasts),
        "smallest_effect": noise.smallest_effect,
        "seeds": finding.seeds,
    }


def _seeds_needed(likeliest: int | None, low: int | None, high: int | None) -> str:
    """Word a forecast and its range. None means that no number of seeds is enough."""
    if low is None:
        return "out of reach: the test set is too small"
    if likeliest is None:
        return f"probably out of reach ({low:,} at best)"
    if high is None:
        return f"about {likeliest:,} (at least {low:,}, and perhaps out of reach)"
    if low == high:
        return f"about {likeliest:,}"
    return f"about {likeliest:,} ({low:,} to {high:,})"
