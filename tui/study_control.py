"""Stops a study, resumes it or adds seeds to it, in the same way from every pane."""

from framing.data.wording import counted
from framing.engine.services.history import find_study
from framing.engine.store.records import StudyRecord
from framing.tui.background import in_worker
from framing.tui.messages import StudyLaunched
from framing.tui.pane import Pane
from framing.tui.widgets.dialogs import Choose, Confirm, Prompt

# The services that change the queue take a while to import, so each is imported in the thread that needs it.


@in_worker
async def ask_to_stop(pane: Pane, study: StudyRecord, run_id: int | None = None) -> None:
    """Ask before stopping a study. With `run_id`, the user may choose to stop that run alone."""
    if run_id is None:
        question = Confirm(f"Stop study {study.id}, {study.name}? It can be resumed.", "Stop")
        whole = await pane.app.push_screen_wait(question)
    else:
        options = {True: f"The whole study: {study.name}", False: f"Run {run_id} alone"}
        whole = await pane.app.push_screen_wait(Choose("Stop what? It can be resumed", options))
    if whole is None:  # either dialog answers None when it is cancelled
        return

    def stop() -> int:
        from framing.engine.services import control

        if whole or run_id is None:
            return control.stop_study(pane.db, study.id)
        return control.stop(pane.db, [run_id])

    stopped = await pane.background.call(stop)
    pane.notify(f"Stopped {counted(stopped, 'run')}.")


@in_worker
async def resume(pane: Pane, study_id: int, changes: str = "") -> None:
    """Queue a study's unfinished runs again. `changes` holds KEY=VALUE pairs for the settings that should change."""
    command = pane.options.on_finish

    def work() -> int:
        from framing.engine.services import control, on_finish
        from framing.engine.services.settings import parse_assignment_line

        resumed = control.resume(pane.db, study_id, dict(parse_assignment_line(changes)))
        if resumed:
            on_finish.run_when_finished(pane.db, study_id, command)
        return resumed

    resumed = await pane.background.call(work)
    pane.notify(f"Resumed {counted(resumed, 'run')}." if resumed else "This study has nothing to resume.")


@in_worker
async def resume_with_changes(pane: Pane, study_id: int) -> None:
    hint = "Give KEY=VALUE with spaces between, such as device=cpu workers=2. Only Operation settings can change."
    study = await pane.background.read(lambda: find_study(pane.db, study_id).study)
    changes = await pane.app.push_screen_wait(Prompt(f"Resume study {study.id}, {study.name}, with", hint=hint))
    if changes is not None:
        resume(pane, study_id, changes)


@in_worker
async def ask_to_add_seeds(pane: Pane, study_id: int, count: str = "") -> None:
    """Ask how many seeds to add, and add them. The prompt proposes `count`, or else as many as the verdict needs."""

    def advise() -> str:
        from framing.engine.services.tables import advised_seeds

        return str(advised_seeds(pane.db, study_id)[1])

    study = await pane.background.read(lambda: find_study(pane.db, study_id).study)
    count = count or await pane.background.read(advise)
    hint = (
        "A number adds that many seeds. A range such as 1..15 adds one at a time until the question is decided. "
        "Each further look at the results is tested more strictly."
    )
    typed = await pane.app.push_screen_wait(Prompt(f"Seeds to add to study {study.id}, {study.name}", count, hint))
    if typed is not None:
        add_seeds(pane, study_id, typed)


@in_worker
async def add_seeds(pane: Pane, study_id: int, count: str) -> None:
    """Add the seeds without asking, and follow the study in Live."""
    command = pane.options.on_finish

    def work() -> None:
        from framing.engine.services import control, on_finish

        control.add_seeds(pane.db, study_id, count)
        on_finish.run_when_finished(pane.db, study_id, command)

    await pane.background.call(work)
    pane.post_message(StudyLaunched(study_id))
