from types import SimpleNamespace

import pytest
from huggingface_hub.errors import GatedRepoError

from framing.data.errors import InputError
from framing.engine.hub import download, models


def test_converted_weights_are_taken_only_for_the_studys_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "snapshot_download", lambda model, **options: tmp_path)
    monkeypatch.setattr(download, "model_info", lambda model: SimpleNamespace(sha="abc"))
    assert download.fetch("some/model", "some/model@abc", lambda *_: None) == "some/model"
    with pytest.raises(InputError, match="has changed on the Hub"):
        download.fetch("some/model", "some/model@123", lambda *_: None)


def test_a_cached_revision_needs_no_network_and_no_file_that_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (snapshot := tmp_path / "models--some--model" / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (refs := snapshot.parents[1] / "refs").mkdir()
    (refs / "v2").write_text("a" * 40)
    for name in ("config.json", "model.safetensors", "spm.model"):
        (snapshot / name).write_text("{}")
    revision = models.revision_of("some/model@v2")
    assert revision == f"some/model@{'a' * 40}"
    assert download.fetch("some/model@v2", revision, lambda *_: None) == str(snapshot)


def test_a_gated_model_says_what_to_do(monkeypatch):
    def refuse(*arguments, **options):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match="Accept its terms"):
        models.revision_of("some/gated-model")
