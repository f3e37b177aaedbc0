"""Checks of the machine and the database, each with its fix."""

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
    """The fix, under the name that `doctor --json` was released with."""
    fails: bool = False
    """Whether the fault stops the tool from working, as opposed to slowing it down or limiting it."""

    @property
    def ok(self) -> bool:
        return not self.mend


def examine(db_path: Path) -> list[Check]:
    """Takes a few seconds, since it starts torch in another process. It makes no database where there is none."""
    gpus, path = visible_gpus(), db_path.expanduser().resolve()
    return [_devices(gpus), _torch(gpus), *_storage(path), logout_finding(Path("/"), getpass.getuser())]


def _devices(gpus: list[Gpu]) -> Check:
    cards = [f"cuda:{g.number} {g.name} ({g.used_bytes / 1e9:.1f} of {g.total_bytes / 1e9:.0f} GB used)" for g in gpus]
    cards += [f"driver {gpu.driver}" for gpu in gpus[:1] if gpu.driver]
    return Check("Devices", f"{', '.join(cards) or 'no NVIDIA GPU'}; {usable_cores()} CPU cores")


def _torch(gpus: list[Gpu]) -> Check:
    devices.installed_torch.cache_clear()  # it may have been reinstalled on this check's advice
    build = devices.installed_torch()
    if build.error:
        fix = "Reinstall it: pip install --force-reinstall torch"
        return Check("torch", f"it does not start: {build.error}", fix, fails=True)
    if faults := [f"cuda:{gpu.number}: {fault}" for gpu in gpus if (fault := devices.card_fault(gpu, build))]:
        return Check("torch", f"it cannot use {'; '.join(faults)}", devices.install_advice(gpus, build))
    device = f"CUDA {build.cuda}" if build.sees_cuda else "MPS" if build.sees_mps else "the CPU"
    return Check("torch", f"{build.version} trains on {device}")


def trial_training() -> Iterator[Check]:
    """Trains a small random model on each device, for some seconds each. It needs no network."""
    build, gpus = devices.installed_torch(), visible_gpus()
    cards = [f"cuda:{gpu.number}" for gpu in gpus if not devices.card_fault(gpu, build)]
    if build.sees_cuda and not gpus:  # torch can use a card that NVML does not list
        cards = ["cuda"]
    for device in (*cards, *["mps"] * build.sees_mps, "cpu"):
        command = [sys.executable, "-P", "-m", "framing.engine.training.self_test", device]
        done = subprocess.run(command, capture_output=True, text=True, env=worker_environment(usable_cores()))
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            yield Check(
                f"Training on {device}", f"it failed: {cause}", "Fix that, or leave this device out.", fails=True
            )
        else:
            yield judge_trial(device, TrialResult(**json.loads(done.stdout.splitlines()[-1])))


def judge_trial(device: str, result: TrialResult) -> Check:
    right = result.gradient_error <= _GRADIENT_TOLERANCE
    detail = (
        f"gradients are {'within' if right else 'off by'} {result.gradient_error:.0e} of transformers'; "
        f"a repeat gives {'the same' if result.repeats else 'other'} bits; a step of {result.model} in "
        f"{result.precision} takes {1000 * result.step_seconds:,.1f} ms, "
        f"{result.operations / result.step_seconds / result.matrix_rate:.0%} of {result.matrix_rate / 1e9:,.0f} GFLOP/s"
    )
    fix = (
        "" if result.repeats else "Results here are sound, but a resumed or rebuilt stage will differ in its last bits."
    )
    fix = fix if right else "Do not trust results from this device. Try another build of torch, or another driver."
    return Check(f"Training on {device}", detail, fix, fails=not right)


def _storage(path: Path) -> Iterator[Check]:
    folder = next(parent for parent in path.parents if parent.is_dir())
    free, file_system = shutil.disk_usage(folder).free, file_system_of(path)
    mend = "Run `framing-tui prune`, or use --db on another disk." if free < _LOW_DISK_BYTES else ""
    yield Check("Disk", f"{free / 1e9:.1f} GB free in {folder}", mend, fails=free < _FULL_DISK_BYTES)
    if is_networked(file_system):
        mend = "That is safe from one machine at a time, but slower. Prefer --db on a local disk."
        yield Check("File system", f"{file_system} is a network file system, so WAL is off", mend)
    else:
        yield Check("File system", f"{file_system}, local")
    if not path.exists():
        yield Check("Database", f"{path} will be made on first use")
        return
    try:
        yield from _database(Database(path))
    except InputError as error:
        yield Check("Database", "it cannot be opened", str(error), fails=True)
    except sqlite3.DatabaseError as error:
        yield _damaged(path, str(error))


def _database(db: Database) -> Iterator[Check]:
    if faults := retention.integrity_faults(db):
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
    """Reads logind's configuration as systemd does: the main file, then drop-ins by name, /etc hiding /usr."""
    folders = [root / place / "systemd" for place in ("usr/lib", "usr/local/lib", "run", "etc")]
    main = [folder / "logind.conf" for folder in folders if (folder / "logind.conf").is_file()][-1:]
    drop_ins = {path.name: path for folder in folders for path in folder.glob("logind.conf.d/*.conf")}
    options = {"KillExcludeUsers": "root"}
    for path in (*main, *(drop_ins[name] for name in sorted(drop_ins))):
        for line in path.read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            options[key.strip()] = value.strip()
    kills = options.get("KillUserProcesses", "no").lower() in ("yes", "true", "on", "1")
    if only := options.get("KillOnlyUsers", "").split():
        kills = user in only
    if kills and user not in options["KillExcludeUsers"].split():
        mend = "Run `loginctl enable-linger` once, and start with `systemd-run --user --scope framing-tui`."
        return Check("Logout", "systemd ends your processes at logout, the engine among them", mend)
    return Check("Logout", "logind.conf does not ask systemd to end your processes at logout")
