import psutil
import pytest
from tokenizers import Tokenizer

from framing.data.errors import InputError
from framing.engine.hub.token_counts import count_tokens, loading_ahead

TEXTS = ["one", "a somewhat longer text, with żółty in it"]


def test_a_tokenizer_that_was_loaded_ahead_counts_as_the_library_does(tiny_model):
    expected = [len(found.ids) for found in Tokenizer.from_file(f"{tiny_model}/tokenizer.json").encode_batch(TEXTS)]
    with loading_ahead(str(tiny_model)):
        assert count_tokens(str(tiny_model), TEXTS) == count_tokens(str(tiny_model), TEXTS) == expected


def test_one_that_is_not_needed_leaves_no_process(tiny_model):
    before = set(psutil.Process().children())
    with loading_ahead(str(tiny_model)):
        [child] = set(psutil.Process().children()) - before
    assert not child.is_running()


def test_a_missing_tokenizer_is_named_however_many_texts_wait(tmp_path):
    with loading_ahead(str(tmp_path)), pytest.raises(InputError, match=r"holds no tokenizer\.json"):
        count_tokens(str(tmp_path), TEXTS * 10_000)
