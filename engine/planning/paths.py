"""Making a study's paths absolute, since the engine may work in another folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from framing.data.corpus import DEMO
from framing.engine.study.definition import Study
from framing.engine.study.settings import PATH_SETTINGS, Settings, make_settings
from framing.engine.study.sweep import checked_sweep


def anchored(study: Study, folder: Path) -> Study:
    """The study with every path that exists under `folder` made absolute. Hub names stay as they are."""
    anchor = partial(_anchor, folder)
    systems = tuple(
        system.model_copy(update={"settings": _mapped(system.settings, anchor)}) for system in study.systems
    )
    data = study.data if study.data == DEMO else anchor(study.data)
    sweep = {
        key: tuple(_mapped({key: value}, anchor)[key] for value in values)
        for key, values in checked_sweep(study.sweep).items()
    }
    settings = _mapped(study.settings, anchor)
    return study.model_copy(update={"data": data, "settings": settings, "systems": systems, "sweep": sweep})


def with_models_anchored(settings: Settings, folder: Path) -> Settings:
    """A model that a preset or a default names may be a folder too, and the engine may work in another place."""
    return settings.model_copy(update={key: _anchor(folder, getattr(settings, key)) for key in ("model", "translator")})


def _anchor(folder: Path, name: str) -> str:
    path = folder / Path(name).expanduser()
    return str(path.resolve()) if name and path.exists() else name


def _mapped(values: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Values that were typed as text come back in their own types."""
    parsed = make_settings(values).model_dump(mode="json", include=set(values))
    for name in parsed.keys() & set(PATH_SETTINGS):
        parsed[name] = change(parsed[name]) if isinstance(parsed[name], str) else [change(v) for v in parsed[name]]
    return parsed
