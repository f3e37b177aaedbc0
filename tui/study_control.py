"""Stopping and resuming a study, the same from every pane."""

from framing.data.wording import counted
from framing.engine.store.records import StudyRecord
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
