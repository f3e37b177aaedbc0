"""The dialogs through which History changes the database."""

from collections.abc import Callable
from pathlib import Path

from framing.data.wording import counted, some
from framing.engine.services import annotations
from framing.engine.services.history import RunLine, StudyLine
from framing.engine.services.history_outline import Entry
from framing.engine.store.records import RunRecord
from framing.tui.pane import Pane
from framing.tui.text import disk_size
from framing.tui.widgets.dialogs import Confirm, Prompt, TextDialog


def _edit(pane: Pane, prompt: Prompt, store: Callable[[str], object]) -> None:
    def answered(text: str | None) -> None:
        if text is not None:
            pane.background.perform(lambda: store(text))

    pane.app.push_screen(prompt, answered)


def rename(pane: Pane, line: StudyLine | RunLine) -> None:
    if isinstance(line, RunLine):
        entry = Entry(line.run.study, tuple(run.id for run in line.runs))
        prompt = Prompt(f"Name of {'runs' if len(entry.runs) > 1 else 'run'} {some(entry.runs, 5)}", line.run.name)
    else:
        entry, prompt = Entry(line.study.id), Prompt(f"Name of study {line.study.id}", line.study.name)
    _edit(pane, prompt, lambda name: annotations.rename(pane.db, entry, name))


def annotate(pane: Pane, run: RunRecord) -> None:
    _edit(pane, Prompt(f"Note on run {run.id}", run.notes), lambda text: annotations.set_notes(pane.db, run.id, text))


def tag(pane: Pane, run_ids: list[int]) -> None:
    def ask(shared: list[str]) -> None:
        hint = "With commas between." + " These are the tags that all share; each keeps its others." * (
            len(run_ids) > 1
        )
        prompt = Prompt(f"Tags of {counted(len(run_ids), 'run')}", ", ".join(shared), hint)
        _edit(pane, prompt, lambda typed: annotations.retag(pane.db, run_ids, typed))

    pane.background.perform(lambda: annotations.shared_tags(pane.db, run_ids), ask)


def pin(pane: Pane, run_ids: list[int]) -> None:
    """Pinning a pruned run trains it again, so that is asked first."""

    def look() -> tuple[bool, int]:
        from framing.engine.services import storage

        pinning = not storage.all_pinned(pane.db, run_ids)
        return pinning, len(storage.lacking_weights(pane.db, run_ids)) if pinning else 0

    def work(pinning: bool) -> str:
        from framing.engine.services import storage

        storage.pin(pane.db, run_ids, pinning)
        return f"{'Pinned' if pinning else 'Unpinned'} {counted(len(run_ids), 'run')}."

    def ask(found: tuple[bool, int]) -> None:
        pinning, pruned = found

        def answered(agreed: bool | None) -> None:
            if agreed:
                pane.background.perform(lambda: work(pinning), pane.app.notify)

        if pruned:
            question = f"The weights of {counted(pruned, 'run')} are gone. Pinning trains them again; results stay."
            pane.app.push_screen(Confirm(question, "Pin"), answered)
        else:
            answered(True)

    pane.background.perform(look, ask)


def fuse(pane: Pane, run_ids: list[int], then: Callable[[], object]) -> None:
    def work(name: str) -> int:
        from framing.engine.services import fusion

        return fusion.fuse(pane.db, run_ids, name)

    def report(run_id: int) -> None:
        pane.app.notify(f"The fusion is run {run_id}. It is in its study's tables.")
        then()

    def answered(name: str | None) -> None:
        if name is not None:
            pane.background.perform(lambda: work(name), report)

    pane.app.push_screen(Prompt(f"Fuse {counted(len(run_ids), 'run')}", hint="A name, or nothing."), answered)


def delete(pane: Pane, line: StudyLine | RunLine, then: Callable[[], object]) -> None:
    """Delete the study of a heading, or else the runs of the line."""

    def work() -> str:
        from framing.engine.services import storage

        if isinstance(line, StudyLine):
            freed = storage.delete_study(pane.db, line.study.id)
        else:
            freed = storage.delete_runs(pane.db, [run.id for run in line.runs])
        return " ".join([f"Freed {disk_size(freed.size)}.", *freed.warnings])

    def report(text: str) -> None:
        pane.app.notify(text)
        then()

    def answered(agreed: bool | None) -> None:
        if agreed:
            pane.background.perform(work, report)

    if isinstance(line, StudyLine):
        what = f"study {line.study.id}, {line.study.name}, with its {counted(line.counts.total(), 'run')}"
    else:
        what = f"run {some([run.id for run in line.runs])}, {line.run.name}, of study {line.run.study}"
    question = f"Delete {what}? What other runs need is kept. This cannot be undone."
    pane.app.push_screen(Confirm(question, "Delete"), answered)


def merge(pane: Pane) -> None:
    from framing.tui.design.file_picker import FilePicker

    def work(path: str) -> str:
        from framing.engine.services import merging

        return "\n\n".join(merging.merge(pane.db, Path(path)))

    def chosen(path: str | None) -> None:
        if path:
            pane.background.perform(lambda: work(path), lambda text: pane.app.push_screen(TextDialog("Merged", text)))

    pane.app.push_screen(FilePicker("The database to merge in", endings=(".db", ".sqlite")), chosen)
