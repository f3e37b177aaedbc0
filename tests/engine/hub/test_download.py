from types import SimpleNamespace

import pytest

from framing.data.errors import InputError
from framing.engine.jobs.reporter import Reporter
from framing.engine.training.models import pretrained


def test_converted_weights_are_taken_only_for_the_studys_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "snapshot_download", lambda model, **options: tmp_path)
    monkeypatch.setattr(pretrained, "model_info", lambda model: SimpleNamespace(sha="abc"))
    assert pretrained.fetch("some/model", "some/model@abc", Reporter(id)) == "some/model"
    with pytest.raises(InputError, match="has changed on the Hub"):
        pretrained.fetch("some/model", "some/model@123", Reporter(id))
