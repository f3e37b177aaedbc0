import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.services import control
from framing.engine.store.database import Database
from tests.support import tiny
from tests.support.cards import stand_in_cards


def pytest_configure():
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models gain nothing from more, and tests run side by side
    if tiny.DEVICE != "cpu":
        import torch

        if not torch.cuda.is_available():
            raise pytest.UsageError(f"FRAMING_TEST_DEVICE is {tiny.DEVICE}, and torch finds no CUDA device")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a three-layer XLM-R with random weights."""
    folder = tiny.build_model(tmp_path_factory.mktemp("tiny-xlmr"))
    gc.freeze()  # or every collection between jobs walks all that importing torch and transformers made
    return folder


@pytest.fixture(scope="session")
def single_label_file(tmp_path_factory):
    """en, fr and de with 30 training and 12 test documents each, and test-only es."""
    return tiny.write_rows(tmp_path_factory.mktemp("corpus") / "topics.tsv", tiny.invent_rows())


@pytest.fixture(scope="session")
def multi_label_file(tmp_path_factory):
    return tiny.write_rows(tmp_path_factory.mktemp("corpus") / "frames.tsv", tiny.invent_rows(multi_label=True))


@pytest.fixture
def db(tmp_path):
    database = Database(tmp_path / "runs.db")
    yield database
    with suppress(InputError):  # a test has removed it
        control.kill_engine(database)
    database.close()


@pytest.fixture
def real_data():
    if not os.environ.get("FRAMING_REAL_DATA"):
        pytest.skip("FRAMING_REAL_DATA is not set")
    return Path(os.environ["FRAMING_REAL_DATA"]).resolve()


def pytest_runtest_setup(item):
    if "torch" in sys.modules:  # an earlier test's training has set this, and Hypothesis refuses to work under it
        sys.modules["torch"].set_flush_denormal(False)
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture
def cards(monkeypatch):
    return stand_in_cards(monkeypatch)
