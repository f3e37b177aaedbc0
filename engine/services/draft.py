"""Holds the study that is being designed, and applies the Design pane's edits to it.

A `Study` is frozen and complete. A `Draft` can be changed one choice at a time, remembers which choices the user has
made and which are defaults, and gives the `Study` that they add up to. Wherever this module speaks of languages, they
may be the values of another column (see the setting `order_column`).
"""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from framing.data.corpus import in_usual_order
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.order_text import split_order, values_in
from framing.engine.services.settings import (
    checked_settings,
    order_line,
    parse_assignment_line,
    parse_sweep_line,
    sweep_line,
    trimmed,
)
from framing.engine.study.arms import DEFAULT_ARMS
from framing.engine.study.definition import Fusion, Study, System, parse_seeds, typed_seeds
from framing.engine.study.orders import ORDER_NAMES, Order, as_order, expand_orders, is_generated, typed_languages
from framing.engine.study.presets import PRESETS
from framing.engine.study.settings import TYPED_SETTINGS, Operation, Settings, as_typed, make_settings, typed_value

LISTED = ""
"""Among a draft's orders, this stands for the one that the pane's list shows."""

READING_SETTINGS = [name for name in ReadOptions.model_fields if name in TYPED_SETTINGS]
_DECIDE_THE_LANGUAGES = ("languages", "language", "language_column", "language_map")
_SAME_NAME = "Give the system a name that no other has."


class Draft:
    def __init__(self, study: Study) -> None:
        self.name = study.name
        self.data = study.data
        self.seeds = study.seeds
        self.most_seeds = study.most_seeds
        self.first_seed = study.first_seed
        self.sweep = dict(study.sweep)
        self.chosen_preset = study.preset
        self.default_preset = "demo"
        self.chosen_arms = study.arms
        self.settings = dict(study.settings)
        """The settings that the user has changed from the preset's."""
        self.orders = list(study.orders) or [LISTED]
        self.systems = list(study.systems)
        self.fusions = list(study.fusions)
        self.trainable: tuple[str, ...] = ()
        """The languages that have training documents. It is empty until the corpus has been read."""
        self.corpus_choices = 0
        """How often a corpus was chosen. Choosing the same one again counts, since its file may have been mended."""
        self._arranged: Order | None = None
        """The order in the list, once the user or a study file has stated one."""
        self._narrowed = False
        """Whether the user has left a language out of the list, or taken one back."""
        self._settings_when_added: dict[str, dict[str, Any]] = {}
        """For each system that was added in the pane, the settings that it had then and must keep."""
        for place, order in enumerate(study.orders):
            if not is_generated(order):
                self._arranged = split_order(order)
                self.orders[place] = LISTED
                break

    @property
    def preset(self) -> str:
        return self.chosen_preset or self.default_preset

    @property
    def arms(self) -> tuple[str, ...]:
        if self.chosen_arms:
            return self.chosen_arms
        if len(self.trainable) == 1:  # With one language, the order and its baseline would be the same run.
            return ("shuffled",)
        return DEFAULT_ARMS

    def study(self) -> Study:
        shared = self._shared_settings()
        # Where no order is stated, each system takes the languages that its own settings give it.
        unstated = bool(self.systems) and self.orders == [LISTED] and self._arranged is None
        return Study(
            name=self.name,
            data=self.data,
            preset=self.preset,
            seeds=self.seeds,
            most_seeds=self.most_seeds,
            first_seed=self.first_seed,
            sweep=self.sweep,
            arms=self.arms,
            orders=() if unstated else self.typed_orders(),
            settings=shared,
            systems=tuple(self._unaffected(system, shared) for system in self.systems),
            fusions=tuple(self.fusions),
        )

    # Settings

    def typed(self, name: str) -> str:
        """Return the value in force of a setting, as the user would type it."""
        return as_typed(self.settings.get(name, self._inherited(name)))

    def typed_in_preset(self, name: str) -> str:
        return as_typed(self._inherited(name))

    def reading(self) -> dict[str, str]:
        """Return the settings with which the pane reads the corpus. The first system's count, if there are systems."""
        stated = dict(self.systems[0].settings) if self.systems else {}
        stated.update(self.settings)
        return {name: as_typed(stated.get(name, self._inherited(name))) for name in READING_SETTINGS}

    def checked(self, typed: Mapping[str, str]) -> dict[str, Any]:
        """Return the values that these texts would give their settings. They must be valid with all the others."""
        texts = {name: trimmed(name, text) for name, text in typed.items()}
        settings = make_settings(PRESETS.get(self.preset, {}), self.settings, texts)
        return settings.model_dump(mode="json", include=set(typed))

    def set(self, name: str, text: str) -> None:
        self.set_several({name: text})

    def set_several(self, typed: Mapping[str, str]) -> None:
        """Change all of these settings or, if one is refused, none."""
        for name, value in self.checked(typed).items():
            before = self.typed(name)
            self.sweep.pop(name, None)
            # Systems may have other presets, for which the value of this preset is a change.
            if value == typed_value(name, self._inherited(name)) and not self.systems:
                self.settings.pop(name, None)
            else:
                self.settings[name] = value
            self._follow_change(name, before)

    def reset(self, name: str) -> None:
        """Give a setting the preset's value again."""
        before = self.typed(name)
        self.settings.pop(name, None)
        self._follow_change(name, before)

    @property
    def typed_sweep(self) -> str:
        return sweep_line(self.sweep)

    def set_sweep(self, text: str) -> None:
        self.sweep = {key: tuple(values) for key, values in parse_sweep_line(text).items()}

    @property
    def typed_seeds(self) -> str:
        return typed_seeds(self.seeds, self.most_seeds)

    def set_seeds(self, text: str) -> None:
        self.seeds, self.most_seeds = parse_seeds(text)

    def choose_corpus(self, source: str) -> list[str]:
        """Change the corpus, and forget what was said about the last one. Return the settings that this clears."""
        cleared = [name for name in (*READING_SETTINGS, "languages") if name in self.settings]
        for name in cleared:
            del self.settings[name]
        self.data = source
        self.corpus_choices += 1
        self._forget_languages()
        return cleared

    def _inherited(self, name: str) -> Any:
        """Return the preset's value of a setting, or else its default."""
        return PRESETS.get(self.preset, {}).get(name, Settings.model_fields[name].default)

    def _follow_change(self, name: str, before: str) -> None:
        """Drop the orders that a change of this setting has made meaningless."""
        if self.typed(name) == before:
            return
        if name == "order_column":
            self.settings.pop("languages", None)
            self._forget_languages()
        elif name in _DECIDE_THE_LANGUAGES:
            self._arranged = None
            self._narrowed = False

    def _shared_settings(self) -> dict[str, Any]:
        """Return the study's settings. A language that is left out of the list is left out of named orders too."""
        listed = values_in(self.listed)
        if self._narrowed and set(listed) != set(self.trainable) and any(map(is_generated, self.orders)):
            return {**self.settings, "languages": list(in_usual_order(listed))}
        return dict(self.settings)

    # Orders

    @property
    def listed(self) -> Order:
        """The stages of the order that the pane's list shows."""
        order = self._arranged
        if order is None:
            chosen = make_settings({"languages": self.settings.get("languages", ())}).languages
            order = as_order(chosen or self.trainable)
        return typed_languages(",".join(order), self.trainable) if self.trainable else order

    def arrange(self, order: Sequence[str]) -> None:
        if set(values_in(order)) != set(values_in(self.listed)):
            self._narrowed = True
            self.settings.pop("languages", None)
        self._arranged = tuple(order)

    def keep_listed(self) -> bool:
        """Add a copy of the listed order, so that the list is free for the next. Return False if it was there."""
        order = order_line(self.listed)
        if order in self.orders:
            return False
        place = self.orders.index(LISTED) if LISTED in self.orders else len(self.orders)
        self.orders.insert(place, order)
        return True

    def typed_orders(self) -> tuple[str, ...]:
        """Return the study's orders as a study file would state them, each once."""
        typed = [order_line(self.listed) if order == LISTED else order for order in self.orders]
        return tuple(dict.fromkeys(order for order in typed if order))

    def check_order(self, order: str) -> None:
        """Raise InputError if this text is no order. Named orders may take long to list, and are left to planning."""
        name, colon, count = order.lower().partition(":")
        if not colon and name in ORDER_NAMES:
            return
        if name in ("random", "search") and count.isdecimal():
            return
        expand_orders([order], values_in(self.listed), self.trainable)

    def _forget_languages(self) -> None:
        self.orders = [order for order in self.orders if order == LISTED or is_generated(order)] or [LISTED]
        self.trainable = ()
        self._arranged = None
        self._narrowed = False

    # Systems and fusions

    def add_system(self, name: str) -> None:
        """Add the present configuration as a system. Later edits change only its operational settings."""
        name = name.strip()
        if not name or name in self._system_names():
            raise InputError(_SAME_NAME)
        own = {key: value for key, value in self._shared_settings().items() if key not in Operation.model_fields}
        system = System(name=name, preset=self.preset, orders=self.typed_orders(), arms=self.arms, settings=own)
        self._settings_when_added[name] = _settings_that_matter(system)
        self.systems.append(system)

    def typed_system(self, name: str) -> str:
        """Write a system as one line of KEY=VALUE pairs, for the user to edit."""
        system = self.systems[self._system_names().index(name)]
        fields = {"name": name, "preset": system.preset, "arms": system.arms, "orders": shlex.join(system.orders)}
        values = {key: value for key, value in fields.items() if value} | system.settings
        return " ".join(f"{key}={shlex.quote(as_typed(value))}" for key, value in values.items())

    def edit_system(self, name: str, text: str) -> None:
        """Replace a system by the one that `text` describes, in the form that `typed_system` writes."""
        values = parse_assignment_line(text)
        new_name = values.pop("name", "") or name
        if new_name != name and new_name in self._system_names():
            raise InputError(_SAME_NAME)
        preset = values.pop("preset", "")
        arms = tuple(arm.strip() for arm in values.pop("arms", "").split(",") if arm.strip())
        try:
            orders = tuple(shlex.split(values.pop("orders", "")))
        except ValueError as error:
            raise InputError(f"The orders cannot be read: {error}. Put spaces between them.") from None
        system = System(name=new_name, preset=preset, arms=arms, orders=orders, settings=checked_settings(values))
        [complete] = Study(seeds=self.seeds, systems=(system,)).resolved_systems(self.preset)
        all_settings = _settings_that_matter(complete)

        if name in self._settings_when_added:
            del self._settings_when_added[name]
            self._settings_when_added[new_name] = all_settings
        self.systems[self._system_names().index(name)] = system
        for place, fusion in enumerate(self.fusions):
            renamed = tuple(new_name if member == name else member for member in fusion.systems)
            self.fusions[place] = fusion.model_copy(update={"systems": renamed})

    def remove_system(self, name: str) -> None:
        """Remove a system with its fusions. A fusion of fewer systems would be another experiment by the same name."""
        self.systems = [system for system in self.systems if system.name != name]
        self.fusions = [fusion for fusion in self.fusions if name not in fusion.systems]
        self._settings_when_added.pop(name, None)

    def add_fusion(self, systems: Sequence[str]) -> None:
        if len(systems) < 2:
            raise InputError("Tick two or more systems to fuse.")
        for system in self.systems:
            if system.name in systems and len(system.arms) > 1:
                raise InputError(f"{system.name} has several arms, and a fusion takes one run a seed. Add it with one.")
        if any(set(fusion.systems) == set(systems) for fusion in self.fusions):
            raise InputError("These systems are fused already.")
        self.fusions.append(Fusion(name=" + ".join(systems), systems=tuple(systems)))

    def _system_names(self) -> list[str]:
        return [system.name for system in self.systems]

    def _unaffected(self, system: System, shared: dict[str, Any]) -> System:
        """Return the system with enough settings of its own that the study's `shared` ones do not change it."""
        if system.name not in self._settings_when_added:
            return system
        kept = self._settings_when_added[system.name]
        own = {name: kept[name] for name in shared if name in kept} | system.settings
        # Stating one setting can change another's default, as `model` does for `english_model`.
        resulting = _settings_that_matter(system.model_copy(update={"settings": own}))
        for name, value in kept.items():
            if resulting[name] != value:
                own[name] = value
        return system.model_copy(update={"settings": own})


def _settings_that_matter(system: System) -> dict[str, Any]:
    """Return every setting of a system that can change its results."""
    names = set(TYPED_SETTINGS) - set(Operation.model_fields)
    return system.resolved_settings().model_dump(mode="json", include=names)
