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
from framing.engine.planning.devices import Gpu, usable_cores, visible_gpus
from framing.engine.services.status import engine_status
from framing.engine.services.storage import disk_use
from framing.engine.store import retention
from framing.engine.store.database import Database
from framing.engine.store.file_system import file_system_of, is_networked

_LOW_DISK_BYTES = 5e9
_ASK_TORCH = (
    "import json, torch;"
    "print(json.dumps([torch.__version__, torch.version.cuda, torch.cuda.is_available(), torch.mps.is_available()]))"
)


@dataclass(frozen=True)
class Check:
    topic: str
    detail: str
    mend: str = ""
    """The fix, under the name that `doctor --json` was released with."""

    @property
    def ok(self) -> bool:
        return not self.mend


def examine(db_path: Path) -> list[Check]:
    """Takes a few seconds, since it starts torch in another process. It makes no database where there is none."""
    gpus, path = visible_gpus(), db_path.expanduser().resolve()
    return [_devices(gpus), _torch(gpus), *_storage(path), logout_finding(Path("/"), getpass.getuser())]


def _devices(gpus: list[Gpu]) -> Check:
    cards = [f"cuda:{g.number} {g.name} ({g.used_bytes / 1e9:.1f} of {g.total_bytes / 1e9:.0f} GB used)" for g in gpus]
    return Check("Devices", f"{', '.join(cards) or 'no NVIDIA GPU'}; {usable_cores()} CPU cores")


def _torch(gpus: list[Gpu]) -> Check:
    asked = subprocess.run([sys.executable, "-P", "-c", _ASK_TORCH], capture_output=True, text=True, check=False)
    if asked.returncode:
        cause = asked.stderr.strip().rpartition("\n")[2]
        return Check("torch", f"it does not start: {cause}", "Reinstall it: pip install --force-reinstall torch")
    version, cuda, sees_cuda, sees_mps = json.loads(asked.stdout.splitlines()[-1])
    return torch_finding(version, cuda, sees_cuda, sees_mps, has_gpu=bool(gpus))


def torch_finding(version: str, cuda: str | None, sees_cuda: bool, sees_mps: bool, *, has_gpu: bool) -> Check:
    if has_gpu and not cuda:
        mend = "Install a CUDA build: pip uninstall torch, then the command that pytorch.org gives for your driver."
        return Check("torch", f"{version} is a CPU-only build, and this machine has a GPU", mend)
    if has_gpu and not sees_cuda:
        mend = "Upgrade the NVIDIA driver, or install a torch built for the CUDA version that nvidia-smi shows."
        return Check("torch", f"{version} is built for CUDA {cuda}, but cannot use the GPU", mend)
    return Check("torch", f"{version} trains on {f'CUDA {cuda}' if sees_cuda else 'MPS' if sees_mps else 'the CPU'}")


def _storage(path: Path) -> Iterator[Check]:
    folder = next(parent for parent in path.parents if parent.is_dir())
    free, file_system = shutil.disk_usage(folder).free, file_system_of(path)
    mend = "Run `framing-tui prune`, or use --db on another disk." if free < _LOW_DISK_BYTES else ""
    yield Check("Disk", f"{free / 1e9:.1f} GB free in {folder}", mend)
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
        yield Check("Database", "it cannot be opened", str(error))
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
    mend = f"Restore a copy, or save what is left: sqlite3 {path.name} .recover | sqlite3 recovered.db"
    return Check("Database", f"{path} fails its integrity check: {fault}", mend)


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
