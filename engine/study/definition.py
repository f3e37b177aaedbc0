"""A study as the user states it: in a TOML file, in flags, or in the Design pane."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from framing.data.errors import InputError
from framing.data.typed_values import Names, as_values
from framing.data.wording import quote
from framing.engine.study.arms import ARMS, DEFAULT_ARMS
from framing.engine.study.orders import is_search
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Settings, make_settings, nearest
from framing.engine.study.sweep import Sweep, checked_sweep

FEWEST_SEEDS = 3
"""For a verdict."""
_LAST_FIRST_SEED = 1_000_000


def _as_orders(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, list | tuple):
        return value
    return [",".join(map(str, order)) if isinstance(order, list | tuple) else order for order in listed]


class System(BaseModel):
    """One configuration within a study. What it leaves empty comes from the study."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = ""
    preset: str = ""
    orders: Annotated[tuple[str, ...], BeforeValidator(_as_orders)] = ()
    arms: Names = ()
    settings: dict[str, Any] = {}

    @property
    def searches(self) -> bool:
        return any(map(is_search, self.orders))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            error.args = (f"System {quote(self.name)}: {error}",) if self.name else error.args
            raise

    def resolved_settings(self) -> Settings:
        values = dict(self.settings)
        only_english_arms = all(arm in ARMS and ARMS[arm].adjust for arm in self.arms or DEFAULT_ARMS)
        if only_english_arms and "model" in values:
            values.setdefault("english_model", values["model"])  # no other arm could be meant by it
        return make_settings(preset_values(self.preset), values)


class Fusion(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = "Late fusion"
    systems: Names


class Study(System):
    data: str = "demo"
    seeds: int = 1
    first_seed: int = 0
    sweep: dict[str, Annotated[tuple[Any, ...], BeforeValidator(as_values)]] = {}
    systems: tuple[System, ...] = ()
    fusions: tuple[Fusion, ...] = ()

    @property
    def seed_range(self) -> range:
        """In a search, those that select."""
        return range(self.first_seed, self.first_seed + self.seeds)

    def resolved_systems(self, default_preset: str) -> list[System]:
        """Each system, complete. A study that lists none is one system without a name."""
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
                for arm in (arm for arm in system.arms if arm not in ARMS):
                    raise InputError(f"Unknown arm {arm!r}. Did you mean {nearest(arm, list(ARMS))}?")
        names = [system.name for system in systems]
        if len(set(names)) < len(names):
            raise InputError("Two systems have the same name. Give each [[systems]] entry its own.")
        for fusion in self.fusions:
            if len(set(fusion.systems)) < 2 or not set(fusion.systems) <= set(names):
                raise InputError(
                    f"The fusion {fusion.name!r} must name two or more of the study's systems ({', '.join(names)})."
                )

    def _check_search(self, system: System) -> None:
        if self.seeds < FEWEST_SEEDS:
            raise InputError(
                f"A search selects on N seeds and confirms on N more, and needs N of {FEWEST_SEEDS} or more, "
                f"not {self.seeds}. Use --seeds 5."
            )
        if self.sweep or self.fusions:
            raise InputError("A search takes no sweep and no fusion. Sweep first, then search with the chosen values.")
        if set(system.arms) != set(DEFAULT_ARMS):
            raise InputError(
                "A search has the arms shuffled and ordered, and no other. "
                "For more, launch its winner afterwards: what is trained is reused."
            )

    def overridden(self, settings: dict[str, Any], sweep: Sweep | None = None, **fields: Any) -> "Study":
        """With flags applied. They win over the file, its systems included; empty ones change nothing."""
        given = {name: value for name, value in fields.items() if value not in (None, "", [], ())}
        for_systems = {name: value for name, value in given.items() if name in ("preset", "orders", "arms")}
        systems = [
            {**system.model_dump(), **for_systems, "settings": {**system.settings, **settings}}
            for system in self.systems
        ]
        if both := sorted(settings.keys() & (sweep or {}).keys()):
            raise InputError(f"{both[0]} is both set and swept. Leave out one of the two.")
        swept = {key: values for key, values in self.sweep.items() if key not in settings} | dict(sweep or {})
        whole = {**self.model_dump(), **given, "settings": {**self.settings, **settings}, "systems": systems}
        return _validated(whole | {"sweep": swept}, "The command line")

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_defaults=True))


def _validated(fields: dict[str, Any], origin: str) -> Study:
    try:
        return Study.model_validate(fields)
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
        raise InputError(f"{origin} is not valid TOML: {error}.") from None
    systems = fields.get("systems")
    for entry in (fields, *(systems if isinstance(systems, list) else ())):
        if isinstance(entry, dict) and "model" in entry and isinstance(entry.setdefault("settings", {}), dict):
            entry["settings"]["model"] = entry.pop("model")  # as --model is short for --set model=
    study = _validated(fields, origin)
    try:
        make_settings(study.settings)
        for system in study.systems:
            with system.named_in_errors():
                make_settings(system.settings)
        checked_sweep(study.sweep)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    return study
