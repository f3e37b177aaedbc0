"""What panes tell the app, which opens the pane concerned and hands it on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from framing.engine.study.definition import Study


@dataclass
class StudyLaunched(Message):
    """Live opens and follows it."""

    study_id: int


@dataclass
class WorkerChosen(Message):
    """Live opens and follows it."""

    name: str


@dataclass
class CloneRequested(Message):
    """Design opens, and gets `load(study)`."""

    study: "Study"


@dataclass
class CorpusChanged(Message):
    """Data gets `show_corpus(source, settings)` when it next opens: the newest only, before it is first refreshed."""

    source: str
    settings: dict[str, str]


@dataclass
class MistakesRequested(Message):
    """Data opens, and gets `show_mistakes(run_ids)`: one run, or two to set against each other."""

    run_ids: tuple[int, ...]


@dataclass
class PlotsRequested(Message):
    """Live opens on these runs: the first with the others overlaid, or with its baseline if it is alone."""

    run_ids: tuple[int, ...]


@dataclass
class TablesRequested(Message):
    """Compare opens on these runs, or on the whole study if there are none."""

    study_id: int
    run_ids: tuple[int, ...] = ()


@dataclass
class RunShown(Message):
    """Live shows a run of this study, so Compare does too when it next opens."""

    study_id: int


@dataclass
class BaselineChosen(Message):
    """Plots and tables measure against this run; None goes back to each run's matched shuffled one."""

    run_id: int | None


@dataclass
class VersusRequested(Message):
    """Compare opens on versus, with these sides."""

    sides: tuple[str, str]
