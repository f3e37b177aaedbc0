"""What can be told of a Ray cluster before reaching it."""

import importlib.util
from contextlib import suppress
from urllib.parse import urlsplit

from framing.data.errors import InputError
from framing.engine.study.settings import Settings


def check_cluster(settings: Settings) -> None:
    """Raises InputError for what can be told without touching the network."""
    if settings.cluster != "auto":
        host_and_port(settings.cluster)
    if settings.device not in ("auto", "cuda", "cpu"):
        raise InputError(
            f"On a cluster Ray chooses the devices, so device cannot be {settings.device}. Use auto, cuda or cpu."
        )
    if importlib.util.find_spec("ray") is None:
        raise InputError("A cluster needs Ray, which is not installed. Install framing-tui with its extra [ray].")


def host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise InputError(
        f"Setting cluster cannot be {address!r}. Give the head's HOST:PORT as `ray start --head` prints it "
        "(not a ray:// or http:// address), or auto for the cluster that this machine has joined."
    )
