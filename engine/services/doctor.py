"""Checks the machine and the database for the command `doctor`, and says how to fix each fault."""

import getpass
import json
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand
from framing.engine.jobs.messages import TrialResult
from framing.engine.planning import devices
from framing.engine.planning.devices import Gpu, usable_cores, visible_gpus
from framing.engine.services.status import engine_status
from framing.engine.services.storage import disk_use
from framing.engine.store import retention
from framing.engine.store.database import Database
from framing.engine.store.folder import file_system_of, is_networked
from framing.engine.workers.local.pool import worker_environment

_LOW_DISK_BYTES = 5e9
_FULL_DISK_BYTES = 1e7
_GRADIENT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Check:
    topic: str
    detail: str
    mend: str = ""
    """This says how to fix the fault, and is empty if there is none. `doctor --json` prints it under this name."""
    fails: bool = False
    """The fault stops the tool from working, and does not merely slow it down or limit it."""

    @property
    def ok(self) -> bool:
        return not self.mend


def examine(db_path: Path) -> list[Check]:
    """Run the quick checks, without creating a database. Starting torch in another process takes a few seconds."""
    gpus, path = visible_gpus(), db_path.expanduser().resolve()
    return [_devices(gpus), _torch(gpus), *_storage(path), logout_finding(Path("/"), getpass.getuser())]


def _devices(gpus: list[Gpu]) -> Check:
    cards = []
    for gpu in gpus:
        cards.append(f"{gpu.device} {gpu.name} ({gpu.used_bytes / 1e9:.1f} of {gpu.total_bytes / 1e9:.0f} GB used)")
    if gpus and gpus[0].driver:
        cards.append(f"driver {gpus[0].driver}")
    return Check("Devices", f"{', '.join(cards) or 'no NVIDIA GPU'}; {usable_cores()} CPU cores")


def _torch(gpus: list[Gpu]) -> Check:
    devices.installed_torch.cache_clear()  # It may have been reinstalled on this check's advice.
    build = devices.installed_torch()
    if build.error:
        fix = "Reinstall it: pip install --force-reinstall torch"
        return Check("torch", f"it does not start: {build.error}", fix, fails=True)
    unusable = [gpu for gpu in gpus if devices.card_fault(gpu, build)]
    if unusable:
        faults = "; ".join(f"{gpu.device}: {devices.card_fault(gpu, build)}" for gpu in unusable)
        return Check("torch", f"it cannot use {faults}", devices.install_advice(gpus, build))
    if build.sees_cuda:
        return Check("torch", f"{build.version} trains on CUDA {build.cuda}")
    return Check("torch", f"{build.version} trains on {'MPS' if build.sees_mps else 'the CPU'}")


def trial_training() -> Iterator[Check]:
    """Train a small model with random weights on each device, for some seconds each. This needs no network."""
    for device in _trial_devices():
        command = [sys.executable, "-P", "-m", "framing.engine.training.self_test", device]
        done = subprocess.run(command, capture_output=True, text=True, env=worker_environment(usable_cores()))
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            mend = "Fix that, or leave this device out."
            yield Check(f"Training on {device}", f"it failed: {cause}", mend, fails=True)
        else:
            yield judge_trial(device, TrialResult(**json.loads(done.stdout.splitlines()[-1])))


def _trial_devices() -> list[str]:
    build, gpus = devices.installed_torch(), visible_gpus()
    names = [gpu.device for gpu in gpus if not devices.card_fault(gpu, build)]
    if build.sees_cuda and not gpus:  # torch can use a card that NVML does not list.
        names.append("cuda")
    if build.sees_mps:
        names.append("mps")
    return [*names, "cpu"]


def judge_trial(device: str, result: TrialResult) -> Check:
    is_right = result.gradient_error <= _GRADIENT_TOLERANCE
    share_of_rate = result.operations / result.step_seconds / result.matrix_rate
    detail = (
        f"gradients are {'within' if is_right else 'off by'} {result.gradient_error:.0e} of transformers'; "
        f"a repeat gives {'the same' if result.repeats else 'other'} bits; a step of {result.model} in "
        f"{result.precision} takes {1000 * result.step_seconds:,.1f} ms, "
        f"at {share_of_rate:.0%} of the device's best rate for matrix products "
        f"({result.matrix_rate / 1e9:,.0f} GFLOP/s)"
    )
    mend = ""
    if not is_right:
        mend = "Do not trust results from this device. Try another build of torch, or another driver."
    elif not result.repeats:
        mend = "Results here are sound, but a resumed or rebuilt stage will differ in its last bits."
    return Check(f"Training on {device}", detail, mend, fails=not is_right)


def _storage(path: Path) -> Iterator[Check]:
    folder = next(parent for parent in path.parents if parent.is_dir())
    free, file_system = shutil.disk_usage(folder).free, file_system_of(path)
    mend = ""
    if free < _LOW_DISK_BYTES:
        prune = RunCommand("prune", purpose="To delete stored weights")
        mend = Note("advice", "Free some space, or keep the database on another disk.", prune)
    yield Check("Disk", f"{free / 1e9:.1f} GB free in {folder}", mend, fails=free < _FULL_DISK_BYTES)
    if is_networked(file_system):
        mend = "That is safe from one machine at a time, but slower. Keep the database on a local disk if you can."
        yield Check("File system", f"{file_system} is a network file system, so WAL is off", mend)
    else:
        yield Check("File system", f"{file_system}, local")
    if not path.exists():
        yield Check("Database", f"{path} will be made on first use")
        return
    try:
        yield from _database(Database(path))
    except InputError as error:
        yield Check("Database", "it cannot be opened", Note("advice", error.text, *error.fixes), fails=True)
    except sqlite3.DatabaseError as error:
        yield _damaged(path, str(error))


def _database(db: Database) -> Iterator[Check]:
    faults = retention.integrity_faults(db)
    if faults:
        yield _damaged(db.path, faults[0])
        return
    use, status = disk_use(db), engine_status(db)
    mode = "read-only" if db.read_only else f"journal mode {retention.journal_mode(db)}"
    yield Check("Database", f"{db.path} passes its integrity check; {mode}")
    parts = {"database": use.database_bytes, "weights": use.weights_bytes, "checkpoints": use.checkpoints_bytes}
    listed = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in parts.items())
    yield Check("Disk use", f"{listed}; pruning would free {use.prunable_bytes / 1e6:,.0f} MB")
    yield Check("Engine", status.state, status.trouble)


def _damaged(path: Path, fault: str) -> Check:
    mend = (
        f"Save what is left: sqlite3 {path.name} .recover | sqlite3 recovered.db. Or restore a copy: remove "
        f"{path.name}-wal and {path.name}-shm, then copy the backup over {path.name}."
    )
    return Check("Database", f"{path} fails its integrity check: {fault}", mend, fails=True)


def logout_finding(root: Path, user: str) -> Check:
    """Check whether systemd ends this user's processes at logout, which would end a study that is training."""
    options = _logind_options(root)
    kills = options.get("KillUserProcesses", "no").lower() in ("yes", "true", "on", "1")
    only_users = options.get("KillOnlyUsers", "").split()
    if only_users:
        kills = user in only_users
    if kills and user not in options["KillExcludeUsers"].split():
        mend = "Run `loginctl enable-linger` once, and start with `systemd-run --user --scope framing-tui`."
        return Check("Logout", "systemd ends your processes at logout, the engine among them", mend)
    return Check("Logout", "logind.conf does not ask systemd to end your processes at logout")


def _logind_options(root: Path) -> dict[str, str]:
    """Read logind's configuration as systemd does: the main file, then drop-ins by name, with /etc hiding /usr."""
    folders = [root / place / "systemd" for place in ("usr/lib", "usr/local/lib", "run", "etc")]
    main = [folder / "logind.conf" for folder in folders if (folder / "logind.conf").is_file()][-1:]
    drop_ins = {path.name: path for folder in folders for path in folder.glob("logind.conf.d/*.conf")}
    options = {"KillExcludeUsers": "root"}
    for path in (*main, *(drop_ins[name] for name in sorted(drop_ins))):
        for line in path.read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            options[key.strip()] = value.strip()
    return options
