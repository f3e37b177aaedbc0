import pytest
from textual import constants


@pytest.fixture(autouse=True)
def all_colours(monkeypatch):
    """Whatever terminal the tests are run from."""
    monkeypatch.setattr(constants, "COLOR_SYSTEM", "truecolor")
