import numpy as np
import pytest
from tokenizers import Tokenizer

from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.engine.services import inspection
from framing.engine.study.settings import make_settings


def corpus_of(word_counts):
    documents = (Document("en", str(n), "train", "en1 " * words, ("a",)) for n, words in enumerate(word_counts))
    return Corpus("lengths", "single-label", ("a",), tuple(documents))


@pytest.mark.parametrize(("max_length", "limit"), [(20, 20), (512, 64)])
def test_truncation_is_at_max_length_or_at_the_models_own_limit(max_length, limit, tiny_model):
    corpus = corpus_of(range(1, 101))
    tokenizer = Tokenizer.from_file(f"{tiny_model}/tokenizer.json")
    lengths = np.array([len(tokenizer.encode(document.text)) for document in corpus.documents])
    bars, table = inspection.length_views(corpus, make_settings({"model": tiny_model, "max_length": max_length}))
    assert (table.rows[-1]["truncated_share"], table.rows[-1]["longest"]) == ((lengths > limit).mean(), lengths.max())
    assert sum(bar.number for bar in bars.bars) == 100
    assert sum(bar.number for bar in bars.bars if bar.flagged) == (lengths > limit).sum()
    assert "sample" not in " ".join(table.notes)


def test_a_large_corpus_is_sampled_and_says_so(tiny_model):
    _, table = inspection.length_views(corpus_of([3] * 6000), make_settings({"model": tiny_model}))
    assert table.rows[-1]["documents"] == 5000
    assert "sample of 5,000 of the 6,000" in table.notes[0]


def test_a_damaged_tokenizer_is_one_message(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(InputError) as raised:
        inspection.length_views(corpus_of([3]), make_settings({"model": str(tmp_path)}))
    assert "Traceback" not in str(raised.value)
