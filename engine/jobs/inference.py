"""What a process that uses a finished model is asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framing.engine.store.folder import Folder
from framing.engine.store.records import StageRecord
from framing.engine.study.rows import Text
from framing.engine.study.settings import Settings


@dataclass(frozen=True)
class FinishedModel:
    run: int
    stage: StageRecord
    settings: Settings
    revision: str
    corpus: bytes
    folder: Folder


@dataclass(frozen=True)
class Label:
    requests: list[tuple[FinishedModel, list[Text]]]
    device: str
    threads: int = 0


@dataclass(frozen=True)
class Export:
    models: list[tuple[str, FinishedModel, dict[str, Any]]]
    """Each with its subfolder, and what is added to its configuration."""
    target: Path
    card: str
    threads: int = 0
