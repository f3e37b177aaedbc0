"""How many seeds each of the verdict's contrasts would need, for effects of several sizes."""

from framing.engine.results.selection import Selection
from framing.engine.results.statistics.power import Noise, plausible_range, seeds_to_add
from framing.engine.results.statistics.significance import Finding
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.findings import looks, margin
from framing.engine.results.tables.layout import SEEDS, Row, assemble
from framing.engine.results.tables.verdict import judged
from framing.engine.study.definition import FEWEST_SEEDS

_USUAL_EFFECTS = (0.5, 1, 2, 3, 5)
_COLUMNS = [
    Column("name", "Contrast"),
    Column("effect", "Effect", "score"),
    Column("sentence", "Seeds needed"),
    Column("seeds_to_add", "Or add", "integer"),
    Column("smallest_effect", "Floor", "score"),
    SEEDS,
]
_NOTES = [
    "Seeds needed are for a new study that finds an effect of that size four times in five. A forecast from few seeds "
    "is rough, hence the range.",
    "Or add is for `framing-tui add-seeds` on this study. It is more, since a second look is tested strictly.",
    "Floor is the smallest effect that any number of seeds can find on this test set.",
]


def power(selection: Selection) -> Table:
    effects = selection.options("effect").effect or sorted({*_USUAL_EFFECTS, margin(selection)} - {0})
    tested = [(part.cohort.name, f) for part in judged(selection) for f in part.findings if f.p is not None]
    if not tested:
        selection.remark(f"A forecast needs a verdict to start from, and so {FEWEST_SEEDS} finished seeds or more.")
    sections = [
        (name, [_row(finding, effect / 100, len(tested), looks(selection)) for effect in effects])
        for name, finding in tested
    ]
    return assemble("power", f"Seeds needed for an effect in test {selection.metric_title}", _COLUMNS, sections, _NOTES)


def _row(finding: Finding, effect: float, contrasts: int, looked: int) -> Row:
    noise = Noise.of(finding, contrasts)
    low, high = plausible_range(needed) if (needed := noise.seeds(effect)) else (None, None)
    return {
        "contrast": finding.contrast.key,
        "name": finding.contrast.title,
        "effect": effect,
        "sentence": f"about {needed:,} ({low:,} to {high:,})" if needed else "no number: the test set is too small",
        "seeds_needed": needed,
        "seeds_low": low,
        "seeds_high": high,
        "seeds_to_add": seeds_to_add(finding, effect, contrasts, looked),
        "smallest_effect": noise.smallest_effect,
        "seeds": finding.seeds,
    }
