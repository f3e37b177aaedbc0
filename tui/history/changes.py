"""The actions through which History changes the database. Each asks what it must, and then acts.

The services that fuse, pin, delete and merge take a while to import, so each is imported in the thread that needs it.
"""

from pathlib import Path

from framing.data.wording import counted
from framing.engine.services import history
from framing.engine.services.history import Entry, RunLine, StudyLine
from framing.engine.store.records import RunRecord
from framing.tui.advice import in_keys
from framing.tui.history.cells import named_runs
from framing.tui.pane import Pane
from framing.tui.text import disk_size
from framing.tui.widgets.dialogs import Confirm, Prompt, TextDialog


async def rename(pane: Pane, line: StudyLine | RunLine) -> None:
    if isinstance(line, StudyLine):
        entry = Entry(line.study.id)
        prompt = Prompt(f"Name of study {line.study.id}", line.study.name)
    else:
        entry = Entry(line.run.study, tuple(run.id for run in line.runs))
        prompt = Prompt(f"Name of {named_runs(line.runs)}", line.run.name)
    name = await pane.app.push_screen_wait(prompt)
    if name is not None:
        await pane.background.call(lambda: history.rename(pane.db, entry, name))


async def annotate(pane: Pane, run: RunRecord) -> None:
    notes = await pane.app.push_screen_wait(Prompt(f"Note on run {run.id}", run.notes))
    if notes is not None:
        await pane.background.call(lambda: history.set_notes(pane.db, run.id, notes))


async def tag(pane: Pane, run_ids: list[int]) -> None:
    shared = await pane.background.read(lambda: history.shared_tags(pane.db, run_ids))
    hint = "Put commas between the tags."
    if len(run_ids) > 1:
        hint += " These are the tags that all the runs share. Each keeps its others."
    typed = await pane.app.push_screen_wait(Prompt(f"Tags of {counted(len(run_ids), 'run')}", ", ".join(shared), hint))
    if typed is not None:
        await pane.background.call(lambda: history.retag(pane.db, run_ids, typed))


async def pin(pane: Pane, run_ids: list[int]) -> None:
    """Unpin the runs if all are pinned, and else pin them, which keeps their weights from being deleted.

    A run whose weights are gone must be trained again, so the user is asked first.
    """

    def examine() -> tuple[bool, int]:
        from framing.engine.services import storage

        if storage.all_pinned(pane.db, run_ids):
            return False, 0
        return True, len(storage.lacking_weights(pane.db, run_ids))

    def change() -> None:
        from framing.engine.services import storage

        storage.pin(pane.db, run_ids, pinning)

    pinning, pruned = await pane.background.read(examine)
    if pruned:
        question = f"The weights of {counted(pruned, 'run')} are gone. Pinning trains them again. The results stay."
        if not await pane.app.push_screen_wait(Confirm(question, "Pin")):
            return
    await pane.background.call(change)
    pane.notify(f"{'Pinned' if pinning else 'Unpinned'} {counted(len(run_ids), 'run')}.")


async def fuse(pane: Pane, run_ids: list[int]) -> bool:
    """Ask for a name, and add a run that averages these runs' probabilities. Return False if the user cancels."""
    hint = "The fusion averages their probabilities. Give it a name, or leave this empty."
    name = await pane.app.push_screen_wait(Prompt(f"Fuse {counted(len(run_ids), 'run')}", hint=hint))
    if name is None:
        return False

    def add() -> int:
        from framing.engine.services import fusion

        return fusion.fuse(pane.db, run_ids, name)

    run_id = await pane.background.call(add)
    pane.notify(f"The fusion is run {run_id}. It is in its study's tables.")
    return True


async def delete(pane: Pane, line: StudyLine | RunLine) -> None:
    """Delete the study of a heading, or else the runs of the line. Marks play no part, so nothing unseen is deleted."""
    if isinstance(line, StudyLine):
        what = f"study {line.study.id}, {line.study.name}, with its {counted(line.counts.total(), 'run')}"
    else:
        study = await pane.background.read(lambda: history.find_study(pane.db, line.run.study).study)
        what = f"{named_runs(line.runs)} ({line.run.name}) of study {study.id}, {study.name}"
    question = f"Delete {what}? What other runs need is kept. This cannot be undone."
    if not await pane.app.push_screen_wait(Confirm(question, "Delete")):
        return

    def remove() -> str:
        from framing.engine.services import storage

        if isinstance(line, StudyLine):
            freed = storage.delete_study(pane.db, line.study.id)
        else:
            freed = storage.delete_runs(pane.db, [run.id for run in line.runs])
        return " ".join([f"Freed {disk_size(freed.size)}.", *map(in_keys, freed.warnings)])

    pane.notify(await pane.background.call(remove))


async def merge(pane: Pane) -> None:
    """Ask for another database, copy its studies into this one, and show the report."""
    from framing.tui.design.file_picker import FilePicker

    path = await pane.app.push_screen_wait(FilePicker("The database to merge in", endings=(".db", ".sqlite")))
    if not path:
        return

    def bring_in() -> str:
        from framing.engine.services import merging

        return "\n\n".join(map(in_keys, merging.merge(pane.db, Path(path))))

    pane.app.push_screen(TextDialog("Merged", await pane.background.call(bring_in)))
