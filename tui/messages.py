"""The messages that panes post to reach each other. The app hands each one to the pane concerned.

Design, Live, Compare, History and Data are the panes' names. Each docstring says what the message brings about.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from framing.engine.study.definition import Study


@dataclass
class StudyLaunched(Message):
    """Live opens and follows this study."""

    study_id: int


@dataclass
class WorkerChosen(Message):
    """Live opens and follows this worker."""

    name: str


@dataclass
class CloneRequested(Message):
    """Design opens with this study in it."""

    study: "Study"


@dataclass
class CorpusChanged(Message):
    """Design has another corpus, or reads it differently. Data shows that corpus when it next opens."""

    source: str
    settings: dict[str, str]


@dataclass
class SettingsChosen(Message):
    """Design takes these settings as if they were typed, without opening. It then posts `CorpusChanged`."""

    values: dict[str, str]


@dataclass
class MistakesRequested(Message):
    """Data opens on the mistakes of one run, or on the documents on which two runs differ."""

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
    """Compare opens on the table `versus`, with these two sides."""

    sides: tuple[str, str]
