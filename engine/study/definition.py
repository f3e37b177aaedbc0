"""Holds a study as the user states it: in a TOML file, in flags, or in the Design pane.

A study has one or more systems, each with its settings, orders and arms. It may also sweep some settings, which trains
every combination of their values, and fuse the predictions of several systems.
"""

import itertools
import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from framing.data.errors import InputError
from framing.data.notes import AddArms, UseFlag
from framing.data.options import Names, ReadOptions, as_values
from framing.data.order_text import join_values
from framing.data.wording import quote
from framing.engine.study.arms import ARMS, BY_ORDER, DEFAULT_ARMS
from framing.engine.study.orders import is_measured, is_search
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Operation, Settings, as_typed, make_settings, nearest, typed_value

Sweep = Mapping[str, Sequence[Any]]

FEWEST_SEEDS = 3
"""A verdict needs at least this many seeds."""
MOST_COMBINATIONS = 1000
_LAST_FIRST_SEED = 1_000_000
_CHANGE_VALIDATION = {"validation_share", "stratify", "languages", *ReadOptions.model_fields}
_CHANGE_NO_PREDICTION = {"headline", "coarse_labels", "score_training", "margin"}


def checked_sweep(sweep: Sweep) -> dict[str, list[Any]]:
    """Check that each setting can be swept. Return its values in their own types, without repeats."""
    checked: dict[str, list[Any]] = {}
    for key, values in sweep.items():
        if key in Operation.model_fields or key in _CHANGE_NO_PREDICTION:
            kind = "is operational" if key in Operation.model_fields else "changes no prediction"
            raise InputError(f"{key} cannot be swept: it {kind}, so there is nothing to choose. Set it to one value.")
        if key == "coarse_rule":
            raise InputError(
                "coarse_rule cannot be swept: values are chosen on the fine task. Launch a study for each."
            )
        if key in _CHANGE_VALIDATION:
            raise InputError(
                f"{key} cannot be swept: it changes the validation set, by which values are chosen. "
                "Launch a study for each value, and compare them in the table versus."
            )
        if not values:
            raise InputError(f"The sweep of {key} has no values. Write them as {key}=V1,V2.")
        parsed = [typed_value(key, value) for value in values]
        checked[key] = list({as_typed(value): value for value in parsed}.values())
    count = math.prod(map(len, checked.values()))
    if count > MOST_COMBINATIONS:
        raise InputError(f"This sweep has {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}. Use fewer.")
    return checked


def combinations(sweep: Sweep) -> list[dict[str, Any]]:
    """Return every combination of the values. If nothing is swept, that is one empty combination."""
    checked = checked_sweep(sweep)
    return [dict(zip(checked, values, strict=True)) for values in itertools.product(*checked.values())]


def parse_seeds(text: str) -> tuple[int, int]:
    """Read a number of seeds, such as 5, or a range, such as 5..20. Without a range, the second result is 0."""
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:\.\.\s*([0-9]{1,9})\s*)?", text)
    if found is None or int(found[1]) < 1 or int(found[2] or found[1]) < int(found[1]):
        raise InputError(
            f"Seeds cannot be {quote(text)}. Give how many to train, 1 or more, or a range such as 5..20 to add seeds "
            "until the question is decided."
        )
    first, most = int(found[1]), int(found[2] or 0)
    return first, most if most > first else 0


def typed_seeds(seeds: int, most_seeds: int) -> str:
    return f"{seeds}..{most_seeds}" if most_seeds else str(seeds)


def _as_stage(text: str) -> str:
    """Write one item of an order that is given as a list. A comma in it is part of a value, so it gets quoted."""
    return join_values([text]) if "," in text and '"' not in text else text


def _as_orders(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, list | tuple):
        return value
    return [
        ",".join(_as_stage(str(stage)) for stage in order) if isinstance(order, list | tuple) else order
        for order in listed
    ]


class System(BaseModel):
    """Describes one configuration within a study. Whatever it leaves empty is taken from the study."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = ""
    preset: str = ""
    orders: Annotated[tuple[str, ...], BeforeValidator(_as_orders)] = ()
    arms: Names = ()
    settings: dict[str, Any] = {}

    @property
    def searches(self) -> bool:
        return any(map(is_search, self.orders))

    @property
    def measures(self) -> bool:
        """Whether one of its orders has to be measured by a pilot first."""
        return any(map(is_measured, self.orders))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.name:
                error.within(f"System {quote(self.name)}")
            raise

    def resolved_settings(self) -> Settings:
        values = dict(self.settings)
        only_english_arms = all(arm in ARMS and ARMS[arm].adjust for arm in self.arms or DEFAULT_ARMS)
        if only_english_arms and "model" in values:
            values.setdefault("english_model", values["model"])  # No arm here uses `model` in any other way.
        return make_settings(preset_values(self.preset), values)


class Fusion(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = "Late fusion"
    systems: Names


class Study(System):
    data: str = "demo"
    seeds: int = 1
    most_seeds: int = 0
    """With seeds such as 5..20, the second number: seeds are added up to it, until the question is decided."""
    first_seed: int = 0
    sweep: dict[str, Annotated[tuple[Any, ...], BeforeValidator(as_values)]] = {}
    systems: tuple[System, ...] = ()
    fusions: tuple[Fusion, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_seed_range(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("seeds"), str):
            seeds, most_seeds = parse_seeds(fields["seeds"])
            return fields | {"seeds": seeds, "most_seeds": most_seeds}
        return fields

    @property
    def typed_seeds(self) -> str:
        return typed_seeds(self.seeds, self.most_seeds)

    @property
    def seed_range(self) -> range:
        """The seeds that the study is launched with. A search or a sweep makes its choice on these."""
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def searches_for_order(self) -> bool:
        return any(system.searches for system in self.resolved_systems(self.preset))

    @property
    def chooses_values(self) -> bool:
        """Whether a sweep chooses values for arms that are then compared. That comparison needs further seeds."""
        compares = any(
            "shuffled" in system.arms and len(system.arms) > 1 for system in self.resolved_systems(self.preset)
        )
        return compares and len(combinations(self.sweep)) > 1

    @property
    def confirming_seeds(self) -> range:
        """The seeds on which the choice of a search or a sweep is first tested. Other studies have none."""
        confirms = self.seeds >= FEWEST_SEEDS and (self.searches_for_order or self.chooses_values)
        return range(self.seed_range.stop, self.seed_range.stop + (self.seeds if confirms else 0))

    def resolved_systems(self, default_preset: str) -> list[System]:
        """Return each system with its gaps filled from the study. A study that lists none is one unnamed system."""
        systems = [
            System(
                name=system.name,
                preset=system.preset or self.preset or default_preset,
                orders=system.orders or self.orders,
                arms=tuple(dict.fromkeys(system.arms or self.arms or DEFAULT_ARMS)),
                settings={**self.settings, **system.settings},
            )
            for system in self.systems or [System()]
        ]
        self._check(systems)
        return systems

    def _check(self, systems: list[System]) -> None:
        if self.seeds < 1:
            raise InputError(f"seeds is {self.seeds}. It is how many seeds to train: 1 or more.")
        if not 0 <= self.first_seed <= _LAST_FIRST_SEED:
            raise InputError(f"The first seed is {self.first_seed}. Choose one from 0 to {_LAST_FIRST_SEED:,}.")
        for system in systems:
            with system.named_in_errors():
                if system.searches:
                    self._check_search(system)
                for arm in system.arms:
                    if arm not in ARMS:
                        raise InputError(f"Unknown arm {arm!r}. Did you mean {nearest(arm, list(ARMS))}?")
                if system.measures:
                    self._check_measured(system)
        if self.most_seeds:
            self._check_until_decided(systems)
        names = [system.name for system in systems]
        if len(set(names)) < len(names):
            raise InputError("Two systems have the same name. Give each [[systems]] entry its own.")
        for fusion in self.fusions:
            if len(set(fusion.systems)) < 2 or not set(fusion.systems) <= set(names):
                raise InputError(
                    f"The fusion {fusion.name!r} must name two or more of the study's systems ({', '.join(names)})."
                )

    def _check_until_decided(self, systems: list[System]) -> None:
        if not FEWEST_SEEDS <= self.seeds < self.most_seeds:
            raise InputError(
                f"Seeds cannot be {self.typed_seeds}. The first look needs {FEWEST_SEEDS} seeds or more, and the "
                "second number must be larger.",
                UseFlag("seeds", "5..20"),
            )
        if not any(set(DEFAULT_ARMS) <= set(system.arms) for system in systems):
            raise InputError(
                f"Seeds of {self.typed_seeds} train until the verdict is decided, and that needs the arms shuffled and "
                "ordered.",
                UseFlag("seeds", str(self.seeds), purpose="To keep these arms"),
            )

    def _check_search(self, system: System) -> None:
        if self.seeds < FEWEST_SEEDS:
            raise InputError(
                f"A search selects on N seeds and confirms on N more, and needs N of {FEWEST_SEEDS} or more, "
                f"not {self.seeds}.",
                UseFlag("seeds", "5"),
            )
        if self.sweep or self.fusions:
            raise InputError("A search takes no sweep and no fusion. Sweep first, then search with the chosen values.")
        if set(system.arms) != set(DEFAULT_ARMS):
            raise InputError(
                "A search has the arms shuffled and ordered, and no other. "
                "For more, launch its winner afterwards: what is trained is reused."
            )

    def _check_measured(self, system: System) -> None:
        if system.searches or self.sweep or self.fusions:
            raise InputError(
                "A measured order cannot be part of a search, a sweep or a fusion. Launch it by itself first, and "
                "then type out the order that it finds. What is trained is reused."
            )
        if not set(system.arms) & set(BY_ORDER):
            raise InputError(
                "None of these arms follows an order, so there is nothing to measure.", AddArms(("ordered",))
            )
        for arm in system.arms:
            if ARMS[arm].adjust:
                raise InputError(
                    f"The arm {arm} uses another model than a pilot would. Launch it as a study of its own."
                )

    def overridden(self, settings: dict[str, Any], sweep: Sweep | None = None, **fields: Any) -> "Study":
        """Apply the command line's flags. They win over the file and its systems, and empty ones change nothing."""
        given = {name: value for name, value in fields.items() if value not in (None, "", [], ())}
        for_systems = {name: value for name, value in given.items() if name in ("preset", "orders", "arms")}
        systems = [
            {**system.model_dump(), **for_systems, "settings": {**system.settings, **settings}}
            for system in self.systems
        ]
        both = sorted(settings.keys() & (sweep or {}).keys())
        if both:
            raise InputError(f"{both[0]} is both set and swept. Leave out one of the two.")
        swept = {key: values for key, values in self.sweep.items() if key not in settings} | dict(sweep or {})
        whole = {**self.model_dump(), **given, "settings": {**self.settings, **settings}, "systems": systems}
        if "seeds" in given:
            whole["most_seeds"] = 0
        return _validated(whole | {"sweep": swept}, "The command line")

    def to_toml(self) -> str:
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"most_seeds"})
        if self.most_seeds:
            fields["seeds"] = self.typed_seeds
        return tomli_w.dumps(fields)


def _validated(fields: dict[str, Any], origin: str) -> Study:
    try:
        return Study.model_validate(fields)
    except InputError as error:
        raise error.within(origin) from None
    except ValidationError as error:
        fault = error.errors()[0]
        place, key = ".".join(map(str, fault["loc"])), str(fault["loc"][-1])
        if fault["type"] != "extra_forbidden":
            raise InputError(f"{origin}: {place}: {fault['msg']}.") from None
        if key in Settings.model_fields:
            raise InputError(f"{origin}: {place} is a setting. Move it under [settings].") from None
        entries: dict[object, type[BaseModel]] = {"systems": System, "fusions": Fusion}
        known = list(entries.get(fault["loc"][0], Study).model_fields)
        raise InputError(f"{origin}: unknown key {place!r}. Did you mean {nearest(key, known)}?") from None


def parse_study(text: str, origin: str) -> Study:
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = (
            ' A range of seeds needs quotation marks: seeds = "5..20".'
            if re.search(r"seeds\s*=\s*\d+\.\.", text)
            else ""
        )
        raise InputError(f"{origin} is not valid TOML: {error}.{hint}") from None
    systems = fields.get("systems")
    for entry in (fields, *(systems if isinstance(systems, list) else ())):
        if isinstance(entry, dict) and "model" in entry and isinstance(entry.setdefault("settings", {}), dict):
            entry["settings"]["model"] = entry.pop("model")  # a short form, as on the command line
    study = _validated(fields, origin)
    try:
        make_settings(study.settings)
        for system in study.systems:
            with system.named_in_errors():
                make_settings(system.settings)
        checked_sweep(study.sweep)
    except InputError as error:
        raise error.within(origin) from None
    return study
