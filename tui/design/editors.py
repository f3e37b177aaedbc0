"""The dialog behind each row of the form. Each function asks the user, changes the draft, and says whether it did."""

from collections.abc import Awaitable, Callable, Sequence

from rich.text import Text

from framing.data.corpus import DEMO
from framing.data.errors import AmbiguousColumn
from framing.data.readers import FILE_READERS
from framing.engine.services import design
from framing.engine.services.draft import Draft
from framing.engine.services.settings import preset_settings
from framing.engine.study.presets import PRESETS
from framing.tui.design.checklists import ArmsChecklist, OrdersChecklist, described
from framing.tui.design.file_picker import FilePicker
from framing.tui.design.settings_form import SettingsForm
from framing.tui.design.systems import SystemsDialog
from framing.tui.pane import Pane
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose, Prompt

_WIDEST_OPTION = 64
_ABOUT_SWEEPS = (
    "A sweep tries several values of a setting. Write KEY=V1,V2 with spaces between, such as learning_rate=1e-5,3e-5 "
    "replay=0,0.2. Every arm trains with every combination, and its best is chosen by validation. Leave this empty "
    "for no sweep."
)


async def edit_corpus(pane: Pane, draft: Draft) -> bool:
    picker = FilePicker(
        "Corpus: a file or a folder",
        endings=FILE_READERS,
        folders=True,
        names={DEMO: "invented news items, model-written and model-labelled"},
        other_names=True,
        placeholder="A path, or hf:NAME for a data set on the Hub",
    )
    source = await pane.app.push_screen_wait(picker)
    if source is None:
        return False
    cleared = draft.choose_corpus(source)
    if cleared:
        pane.notify(f"These settings were for the last corpus, and are cleared: {', '.join(cleared)}.")
    return True


async def edit_order_column(pane: Pane, draft: Draft) -> bool:
    source = draft.data
    reading = draft.reading()
    columns = await pane.background.read(lambda: design.orderable_columns(source, reading))
    options = {"": described("language", "the default")}
    for name, about in columns.items():
        options[name] = described(name, about)
        options[name].truncate(_WIDEST_OPTION, overflow="ellipsis")
    title = "Order by" if columns else "Order by (this corpus has no other column to order)"
    column = await pane.app.push_screen_wait(Choose(title, options, draft.typed("order_column")))
    if column is None:
        return False
    draft.set("order_column", column)
    return True


async def edit_columns(pane: Pane, draft: Draft, doubts: Sequence[AmbiguousColumn]) -> bool:
    """Ask the reader's questions in turn. If it had none, the user named a column unasked, so open that setting."""
    if not doubts:
        stated = [name for name in design.COLUMN_CHOICES if name in draft.settings]
        return await edit_settings(pane, draft, stated[0] if stated else None)
    changed = False
    for doubt in doubts:
        title = f"Choose the {doubt.setting.replace('_', ' ')}"
        options = {name: name for name in doubt.choices}
        choice = await pane.app.push_screen_wait(Choose(title, options, draft.typed(doubt.setting)))
        if choice is not None:
            draft.set(doubt.setting, choice)
            changed = True
    return changed


async def edit_preset(pane: Pane, draft: Draft) -> bool:
    options = {name: _preset_text(name) for name in PRESETS}
    preset = await pane.app.push_screen_wait(Choose("Preset", options, draft.preset))
    if preset is None:
        return False
    draft.chosen_preset = preset
    return True


async def edit_model(pane: Pane, draft: Draft) -> bool:
    names = {draft.typed("model"): "in use"}
    for preset, values in PRESETS.items():
        names.setdefault(values["model"], preset)
    placeholder = "A Hugging Face name, or a folder written by save_pretrained"
    picker = FilePicker("Model", folders=True, names=names, other_names=True, placeholder=placeholder)
    model = await pane.app.push_screen_wait(picker)
    if model is None:
        return False
    draft.set("model", model)
    return True


async def edit_orders(pane: Pane, draft: Draft) -> bool:
    orders = await pane.app.push_screen_wait(OrdersChecklist(draft))
    if orders is None:
        return False
    draft.orders = orders
    return True


async def edit_arms(pane: Pane, draft: Draft) -> bool:
    arms = await pane.app.push_screen_wait(ArmsChecklist(draft))
    if arms is None:
        return False
    draft.chosen_arms = tuple(arms)
    return True


async def edit_name(pane: Pane, draft: Draft) -> bool:
    hint = "If you leave this empty, the study is named after its corpus and orders."
    name = await pane.app.push_screen_wait(Prompt("Name of the study", draft.name, hint))
    if name is None:
        return False
    draft.name = name
    return True


async def edit_sweep(pane: Pane, draft: Draft) -> bool:
    text = await pane.app.push_screen_wait(Prompt("Sweep", draft.typed_sweep, _ABOUT_SWEEPS))
    if text is None:
        return False
    draft.set_sweep(text)
    return True


async def edit_systems(pane: Pane, draft: Draft) -> bool:
    before = draft.study()
    await pane.app.push_screen_wait(SystemsDialog(draft))
    return draft.study() != before


async def edit_settings(pane: Pane, draft: Draft, start: str | None = None) -> bool:
    """With `start`, the dialog opens ready to change that setting."""
    before = draft.study()
    await pane.app.push_screen_wait(SettingsForm(draft, start))
    return draft.study() != before


EDITORS: dict[str, Callable[[Pane, Draft], Awaitable[bool]]] = {
    "corpus": edit_corpus,
    "order_by": edit_order_column,
    "preset": edit_preset,
    "model": edit_model,
    "orders": edit_orders,
    "arms": edit_arms,
    "name": edit_name,
    "sweep": edit_sweep,
    "systems": edit_systems,
    "settings": edit_settings,
}
"""The editor for each row's topic."""


def _preset_text(preset: str) -> Text:
    settings = preset_settings(preset)
    model = settings.model.rpartition("/")[2]
    layers = "all layers" if settings.trainable_layers == "all" else f"the top {settings.trainable_layers} layers"
    return Text.assemble((preset, "bold"), "\n  ", one_line(f"{model}, {layers}", "dim"))
