import re

import pytest
import torch
import transformers

from framing.engine.services import doctor
from framing.engine.store import recording
from framing.engine.training import self_test
from framing.engine.training.models import encoder
from framing.engine.training.runtime import Runtime
from framing.engine.training.self_test import Trial
from tests.support import command


def test_a_damaged_database_is_reported_with_its_fix(db):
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


def test_a_card_that_is_not_in_the_build_is_reported_with_the_command(cards, tmp_path):
    assert [check.ok for check in doctor.examine(tmp_path / "runs.db") if check.topic == "torch"] == [True]
    cards[1].capability = (7, 0)
    [check] = [check for check in doctor.examine(tmp_path / "runs.db") if check.topic == "torch"]
    assert "cuda:1: torch 2.13.0 for CUDA 13.0 has no code for compute capability 7.0" in check.detail
    assert "+cu126" in check.mend


@pytest.mark.slow
@pytest.mark.long
def test_a_trial_trains_checks_and_times_the_cpu(db):
    *_, check = command.run_json(db, "doctor", "--train", "--json")
    assert (check["topic"], check["ok"]) == ("Training on cpu", True), check
    assert re.search(r"within \de-\d+ .* the same bits.* ms, at \d+% of", check["detail"])


def test_a_trial_finds_wrong_gradients_and_bits_that_differ(monkeypatch, tmp_path):
    def trial():
        return doctor.judge_trial("cpu", Trial(torch.device("cpu"), 64, 16, tmp_path).run())

    monkeypatch.setattr(self_test, "matrix_rate", lambda *_: 1.0)
    assert trial().ok
    monkeypatch.setattr(Runtime, "seed", lambda self, seed: None)
    assert "other bits" in trial().detail
    assert "last bits" in trial().mend
    attend = encoder.attend
    monkeypatch.setattr(encoder, "attend", lambda query, key, value, mask, drop: attend(query, key, value, None, drop))
    assert "Do not trust" in trial().mend


def test_a_trial_fails_where_a_study_could_not_load_its_model(monkeypatch, tmp_path):
    def fail(*arguments, **options):
        raise OSError("a kernel cannot be downloaded")

    trial = Trial(torch.device("cpu"), 64, 16, tmp_path)
    monkeypatch.setattr(transformers.AutoModelForSequenceClassification, "from_pretrained", fail)
    with pytest.raises(SystemExit, match="a kernel cannot be downloaded"):
        trial.run()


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
