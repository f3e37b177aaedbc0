import pytest

from framing.engine.services import doctor
from framing.engine.store import recording


def test_a_damaged_database_is_reported_with_its_mend(db):
    with db.writing():
        for _ in range(40):
            recording.notify(db, "information", "x" * 1000)
    db.close()
    with db.path.open("r+b") as file:
        file.seek(-8192, 2)
        file.write(b"\xff" * 4096)
    findings = {finding.topic: finding for finding in doctor.examine(db.path)}
    assert ".recover" in findings["Database"].mend
    assert {"Devices", "torch", "Disk", "File system", "Logout"} <= findings.keys()


@pytest.mark.parametrize(
    ("cuda", "sees_cuda", "has_gpu", "mend"),
    [
        (None, False, True, "CUDA build"),
        ("13.0", False, True, "driver"),
        ("13.0", True, True, ""),
        (None, False, False, ""),
    ],
)
def test_a_torch_that_cannot_use_the_gpu_is_reported(cuda, sees_cuda, has_gpu, mend):
    finding = doctor.torch_finding("2.13.0", cuda, sees_cuda, False, has_gpu=has_gpu)
    assert mend in finding.mend
    assert finding.ok == (not mend)


@pytest.mark.parametrize(
    ("main", "drop_in", "kills"),
    [
        ("#KillUserProcesses=yes", "", False),
        ("KillUserProcesses=yes", "", True),
        ("KillUserProcesses=yes", "KillUserProcesses=no", False),
        ("KillUserProcesses=yes", "KillExcludeUsers=root user", False),
        ("KillUserProcesses=no", "KillOnlyUsers=user", True),
    ],
)
def test_a_systemd_that_kills_at_logout_is_reported(main, drop_in, kills, tmp_path):
    (tmp_path / "etc/systemd/logind.conf.d").mkdir(parents=True)
    (tmp_path / "etc/systemd/logind.conf").write_text(f"[Login]\n{main}\n")
    (tmp_path / "etc/systemd/logind.conf.d/10.conf").write_text(f"[Login]\n{drop_in}\n")
    assert ("enable-linger" in doctor.logout_finding(tmp_path, "user").mend) == kills
