"""Stopping and resuming a study, the same from every pane."""

from framing.data.wording import counted
from framing.engine.store.records import StudyRecord
from framing.tui.messages import StudyLaunched
from framing.tui.pane import Pane
from framing.tui.widgets.dialogs import Choose, Confirm, Prompt


def ask_to_stop(pane: Pane, study: StudyRecord, run_id: int | None = None) -> None:
    """With `run_id`, the user may stop that run alone."""

    def stop(whole: bool) -> int:
        from framing.engine.services import control

        return control.stop_study(pane.db, study.id) if whole or run_id is None else control.stop(pane.db, [run_id])

    def answered(whole: bool | None) -> None:
        if whole is not None:
            pane.background.perform(lambda: stop(whole), lambda n: pane.app.notify(f"Stopped {counted(n, 'run')}."))

    if run_id is None:
        pane.app.push_screen(Confirm(f"Stop study {study.id}, {study.name}? It can be resumed.", "Stop"), answered)
    else:
        options = {True: f"The whole study: {study.name}", False: f"Run {run_id} alone"}
        pane.app.push_screen(Choose("Stop what? It can be resumed", options), answered)


def resume(pane: Pane, study_id: int, changes: str = "") -> None:
    def work() -> int:
        from framing.engine.services import control
        from framing.engine.services.settings import parse_assignment_line

        return control.resume(pane.db, study_id, dict(parse_assignment_line(changes)))

    def report(number: int) -> None:
        pane.app.notify(f"Resumed {counted(number, 'run')}." if number else "This study has nothing to resume.")

    pane.background.perform(work, report)


def resume_with_changes(pane: Pane, study_id: int) -> None:
    hint = "KEY=VALUE with spaces between, such as device=cpu workers=2 cluster=. Only Operation settings can change."
    pane.app.push_screen(
        Prompt(f"Resume study {study_id} with", hint=hint),
        lambda changes: None if changes is None else resume(pane, study_id, changes),
    )


def ask_to_add_seeds(pane: Pane, study_id: int) -> None:
    def advise() -> tuple[str, int]:
        from framing.engine.services.tables import advised_seeds

        return advised_seeds(pane.db, study_id)

    def work(typed: str) -> range:
        from framing.engine.services import control

        return control.add_seeds(pane.db, study_id, typed)

    def answered(typed: str | None) -> None:
        if typed is not None:
            pane.background.perform(lambda: work(typed), lambda _: pane.post_message(StudyLaunched(study_id)))

    def ask(advice: tuple[str, int]) -> None:
        hint = f"{advice[0].partition(': `')[0].rstrip('.')}. " * bool(advice[0])
        hint += "1..15 adds up to 15, until the question is decided. A later look is tested more strictly."
        pane.app.push_screen(Prompt(f"Seeds to add to study {study_id}", str(advice[1]), hint), answered)

    pane.background.perform(advise, ask)
