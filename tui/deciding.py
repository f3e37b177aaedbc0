"""Trains further seeds until a study's question is decided, for the key + in Live and in Compare."""

from framing.data.wording import counted
from framing.engine.services import control
from framing.tui.background import in_worker
from framing.tui.messages import StudyLaunched
from framing.tui.pane import Pane


@in_worker
async def train_until_decided(pane: Pane, study_id: int, seeds: str) -> None:
    """`seeds` is a range such as "4..15". Nothing is asked first, so a notice says what began and how to stop it."""
    added = await pane.background.call(lambda: control.add_seeds(pane.db, study_id, seeds))
    pane.post_message(StudyLaunched(study_id))
    pane.notify(
        f"Study {study_id} is training {counted(len(added), 'more seed')}, and will add others until its question is "
        "decided. Live shows the time left. To stop it, press s there.",
        timeout=15,
    )
