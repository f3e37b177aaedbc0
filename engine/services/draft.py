"""The study that is being designed, and how the pane's edits change it."""

import shlex
from collections.abc import Sequence
from typing import Any

from framing.data.corpus import in_usual_order
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.varieties import find_variety
from framing.engine.services.settings import parse_assignment_line, parse_sweep_line, sweep_line, trimmed
from framing.engine.study.arms import DEFAULT_ARMS
from framing.engine.study.definition import Fusion, Study, System, parse_seeds, typed_seeds
from framing.engine.study.orders import ORDER_NAMES, Order, expand_orders, is_generated, typed_languages
from framing.engine.study.presets import PRESETS
from framing.engine.study.settings import Operation, Settings, as_typed, make_settings

LISTED = ""
"""Stands, among a draft's orders, for the one that the order list shows."""


class Draft:
    def __init__(self, study: Study) -> None:
        self.name, self.data, self.seeds = study.name, study.data, study.seeds
        self.most_seeds, self.first_seed, self.sweep = study.most_seeds, study.first_seed, dict(study.sweep)
        self.chosen_preset, self.default_preset = study.preset, "demo"
        self.settings = dict(study.settings)
        self.chosen_arms = study.arms
        self.orders = list(study.orders) or [LISTED]
        self.systems, self.fusions = list(study.systems), list(study.fusions)
        self.trainable: Order = ()
        """Empty until the corpus has been read."""
        self.corpus_choices = 0
        """Choosing the same corpus again counts, since its file may have been corrected."""
        self._arranged: Order | None = None
        self._narrowed = False
        self._frozen: dict[str, dict[str, Any]] = {}
        for place, order in enumerate(study.orders):
            if not is_generated(order):
                names = [name.strip() for name in order.split(",") if name.strip()]
                self._arranged = tuple(find_variety(name) or name for name in names)
                self.orders[place] = LISTED
                break

    @property
    def preset(self) -> str:
        return self.chosen_preset or self.default_preset

    @property
    def arms(self) -> tuple[str, ...]:
        """With one language, an order is its own baseline."""
        return self.chosen_arms or (("shuffled",) if len(self.trainable) == 1 else DEFAULT_ARMS)

    def inherited(self, name: str) -> Any:
        """The preset's value of a setting, or else its default."""
        return PRESETS.get(self.preset, {}).get(name, Settings.model_fields[name].default)

    def typed(self, name: str) -> str:
        return as_typed(self.settings.get(name, self.inherited(name)))

    def typed_in_preset(self, name: str) -> str:
        return as_typed(self.inherited(name))

    def order_fault(self, order: str) -> str:
        """Why this cannot be an order. Generated ones are left to planning, which may take a while to list them."""
        count = order.lower().removeprefix("random:").removeprefix("search:")
        if not order or (is_generated(order) and (count in ORDER_NAMES or count.isdecimal())):
            return ""
        try:
            expand_orders([order], self.listed, self.trainable)
        except InputError as error:
            return str(error)
        return ""

    def reading(self) -> dict[str, str]:
        """How the corpus is read for the list of languages. Where the study leaves it to its systems, as the first."""
        stated = {**(self.systems[0].settings if self.systems else {}), **self.settings}
        return {name: as_typed(stated.get(name, self.inherited(name))) for name in ReadOptions.model_fields}

    def checked(self, name: str, text: str) -> Any:
        """The value that `text` gives a setting, alongside all the others."""
        return _value(name, {**PRESETS.get(self.preset, {}), **self.settings, name: trimmed(name, text)})

    def set(self, name: str, text: str) -> None:
        value = self.checked(name, text)
        self.sweep.pop(name, None)
        # Systems may have other presets, for which the same value is a change.
        if value == _value(name, {name: self.inherited(name)}) and not self.systems:
            self.settings.pop(name, None)
        else:
            self.settings[name] = value
        if name in ("languages", "language", "language_column", "language_map"):
            self._arranged, self._narrowed = None, False

    def reset(self, name: str) -> None:
        self.settings.pop(name, None)

    @property
    def typed_sweep(self) -> str:
        return sweep_line(self.sweep)

    def set_sweep(self, text: str) -> None:
        self.sweep = {key: tuple(values) for key, values in parse_sweep_line(text).items()}

    def set_seeds(self, text: str) -> None:
        self.seeds, self.most_seeds = parse_seeds(text)

    @property
    def typed_seeds(self) -> str:
        return typed_seeds(self.seeds, self.most_seeds)

    def choose_corpus(self, source: str) -> list[str]:
        """Forget what was said about the last corpus. Returns the settings that this clears."""
        cleared = [name for name in (*ReadOptions.model_fields, "languages") if name in self.settings]
        for name in cleared:
            del self.settings[name]
        self.orders = [order for order in self.orders if order == LISTED or is_generated(order)] or [LISTED]
        self.data, self.trainable, self._arranged, self._narrowed = source, (), None, False
        self.corpus_choices += 1
        return cleared

    @property
    def listed(self) -> Order:
        chosen = self._arranged
        if chosen is None:
            chosen = make_settings({"languages": self.settings.get("languages", ())}).languages or self.trainable
        return typed_languages(",".join(chosen), self.trainable) if self.trainable else chosen

    def arrange(self, order: Sequence[str]) -> None:
        if set(order) != set(self.listed):
            self._narrowed = True
            self.settings.pop("languages", None)
        self._arranged = tuple(order)

    def keep_listed(self) -> bool:
        """Add a copy of the listed order, so that the list is free for the next. False if there is one already."""
        if (order := ",".join(self.listed)) in self.orders:
            return False
        self.orders.insert(self.orders.index(LISTED) if LISTED in self.orders else len(self.orders), order)
        return True

    def spelt_orders(self) -> tuple[str, ...]:
        spelt = (",".join(self.listed) if order == LISTED else order for order in self.orders)
        return tuple(dict.fromkeys(order for order in spelt if order))

    def add_system(self, name: str) -> None:
        """Name the present configuration. Later edits leave it as it is, but for the operational settings."""
        if not (name := name.strip()) or name in (system.name for system in self.systems):
            raise InputError("Give the system a name that no other has.")
        own = {key: value for key, value in self._shared_settings().items() if key not in Operation.model_fields}
        system = System(name=name, preset=self.preset, orders=self.spelt_orders(), arms=self.arms, settings=own)
        self._frozen[name] = _results_settings(system)
        self.systems.append(system)

    def typed_system(self, name: str) -> str:
        system = next(system for system in self.systems if system.name == name)
        own = {"name": name, "preset": system.preset, "arms": system.arms, "orders": " ".join(system.orders)}
        values = {key: value for key, value in own.items() if value} | system.settings
        return " ".join(f"{key}={shlex.quote(as_typed(value))}" for key, value in values.items())

    def edit_system(self, name: str, text: str) -> None:
        """`text` is as `typed_system` gives it."""
        values, names = parse_assignment_line(text), [system.name for system in self.systems]
        new_name, preset, arms, orders = (values.pop(key, "") for key in ("name", "preset", "arms", "orders"))
        if (new_name := new_name or name) != name and new_name in names:
            raise InputError("Give the system a name that no other has.")
        settings = make_settings(values).model_dump(mode="json", include=set(values))
        listed = tuple(arm.strip() for arm in arms.split(",") if arm.strip())
        system = System(name=new_name, preset=preset, arms=listed, orders=tuple(orders.split()), settings=settings)
        [whole] = Study(seeds=self.seeds, systems=(system,)).resolved_systems(self.preset)
        results = _results_settings(whole)
        if self._frozen.pop(name, None) is not None:
            self._frozen[new_name] = results
        self.systems[names.index(name)] = system
        self.fusions = [
            fusion.model_copy(update={"systems": tuple(new_name if one == name else one for one in fusion.systems)})
            for fusion in self.fusions
        ]

    def remove_system(self, name: str) -> None:
        """Its fusions go with it: one of fewer systems would be another experiment under the same name."""
        self.systems = [system for system in self.systems if system.name != name]
        self.fusions = [fusion for fusion in self.fusions if name not in fusion.systems]
        self._frozen.pop(name, None)

    def add_fusion(self, systems: Sequence[str]) -> None:
        if len(systems) < 2:
            raise InputError("Tick two or more systems to fuse.")
        for system in self.systems:
            if system.name in systems and len(system.arms) > 1:
                raise InputError(f"{system.name} has several arms, and a fusion takes one run a seed. Add it with one.")
        if any(set(fusion.systems) == set(systems) for fusion in self.fusions):
            raise InputError("These systems are fused already.")
        self.fusions.append(Fusion(name=" + ".join(systems), systems=tuple(systems)))

    def study(self) -> Study:
        shared = self._shared_settings()
        # With no order stated, each system takes the languages that its own settings give it.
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
            orders=() if unstated else self.spelt_orders(),
            settings=shared,
            systems=tuple(self._shielded(system, shared) for system in self.systems),
            fusions=tuple(self.fusions),
        )

    def _shared_settings(self) -> dict[str, Any]:
        if self._narrowed and set(self.listed) != set(self.trainable) and any(map(is_generated, self.orders)):
            return {**self.settings, "languages": list(in_usual_order(self.listed))}
        return dict(self.settings)

    def _shielded(self, system: System, shared: dict[str, Any]) -> System:
        """The system, stating as many settings as it takes to keep the study's own from changing it."""
        if (frozen := self._frozen.get(system.name)) is None:
            return system
        own = {**{name: frozen[name] for name in shared if name in frozen}, **system.settings}
        stated = _results_settings(system.model_copy(update={"settings": own}))
        own.update({name: value for name, value in frozen.items() if stated[name] != value})
        return system.model_copy(update={"settings": own})


def _value(name: str, values: dict[str, Any]) -> Any:
    return make_settings(values).model_dump(mode="json", include={name})[name]


def _results_settings(system: System) -> dict[str, Any]:
    return system.resolved_settings().model_dump(mode="json", exclude=set(Operation.model_fields))
