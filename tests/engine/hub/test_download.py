from types import SimpleNamespace

import pytest

from framing.data.errors import InputError
from framing.engine.hub import download


def test_converted_weights_are_taken_only_for_the_studys_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "snapshot_download", lambda model, **options: tmp_path)
    monkeypatch.setattr(download, "model_info", lambda model: SimpleNamespace(sha="abc"))
    assert download.fetch("some/model", "some/model@abc", lambda *_: None) == "some/model"
    with pytest.raises(InputError, match="has changed on the Hub"):
        download.fetch("some/model", "some/model@123", lambda *_: None)
