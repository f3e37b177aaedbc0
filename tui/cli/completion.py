"""Lists what the shell offers when Tab is pressed. Typer keeps the candidates that start with what has been typed."""

from collections.abc import Iterable


def _next_in_list(typed: str, names: Iterable[str]) -> list[str]:
    *chosen, _ = typed.split(",")
    return [",".join([*chosen, name]) for name in names if name not in chosen]


def presets() -> list[str]:
    from framing.engine.study.presets import PRESETS

    return list(PRESETS)


def orders() -> list[str]:
    from framing.engine.study.orders import ORDER_NAMES

    return list(ORDER_NAMES)


def arms(incomplete: str) -> list[str]:
    from framing.engine.study.arms import ARMS

    return _next_in_list(incomplete, ARMS)


def settings() -> list[str]:
    from framing.engine.study.settings import TYPED_SETTINGS

    return sorted(TYPED_SETTINGS)


def tables() -> list[str]:
    from framing.engine.results.tables.registry import TABLES

    return list(TABLES)


def figures() -> list[str]:
    from framing.engine.services.figures import FIGURES

    return list(FIGURES)


def metrics() -> list[str]:
    from framing.engine.metrics import METRICS

    return list(METRICS)


def table_formats() -> list[str]:
    from framing.engine.services.export import FORMATS

    return list(FORMATS)


def submission_formats() -> list[str]:
    from framing.engine.results.formats.submissions import FORMATS

    return list(FORMATS)
