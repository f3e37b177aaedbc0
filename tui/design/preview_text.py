"""The forecast and the list of runs, as text."""

from rich.text import Text
from textual.theme import Theme

from framing.data.wording import counted
from framing.engine.services.design import Preview
from framing.tui.colours import language_colour
from framing.tui.text import disk_size, duration, one_line

_WIDEST_TITLE = 36


def forecast_lines(preview: Preview, theme: Theme) -> list[Text]:
    cost = preview.forecast
    work = Text(f"{counted(cost.runs, 'run')}, {counted(cost.stages, 'stage')}", "bold")
    parts = f"{cost.stages_to_train:,} to train, {cost.stages_to_reuse:,} to reuse, {cost.stages_to_rebuild:,}"
    if not cost.stages_to_train + cost.stages_to_rebuild:
        time = "nothing to train"
    elif cost.seconds is None:
        time = "time known after a first stage"
    else:
        time = f"about {duration(cost.seconds)}"
    lines = [Text.assemble(work, f": {parts} to rebuild"), Text(f"Up to {disk_size(cost.disk_bytes)} of disk · {time}")]
    lines += map(Text, cost.rounds)
    if cost.disk_bytes > cost.free_disk_bytes:
        lines.append(Text(f"! Only {disk_size(cost.free_disk_bytes)} of disk are free.", theme.error or ""))
    return lines


def run_lines(preview: Preview, theme: Theme) -> list[Text]:
    width = min(max(one_line(run.title).cell_len for run in preview.runs), _WIDEST_TITLE)
    lines = []
    for run in preview.runs:
        title = one_line(run.title)
        title.truncate(width, overflow="ellipsis", pad=True)
        stages = Text(" → ").join(_stage(label, trained, theme) for label, trained in run.stages)
        lines.append(Text.assemble((f"seed {run.seed}  ", "dim"), title, "  ", stages or "late fusion"))
    if unlisted := preview.forecast.runs - len(preview.runs):
        lines.append(Text(f"… and {unlisted:,} more", "dim"))
    return lines


def _stage(label: str, trained: bool, theme: Theme) -> Text:
    is_language = len(label) <= 3 and label != "mlm"
    colour = language_colour(label, theme.dark) if is_language else ""
    return Text(f"{label}✓" if trained else label, f"bold {colour}")
