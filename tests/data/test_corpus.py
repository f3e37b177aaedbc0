import random

import pytest

from framing.data.corpus import Corpus, Document, comparable

SPACES = (" ", " ", " ", " ", " ", "  ", "\n", "\t", "\u3000", "\x1f", " " * 60)


@pytest.mark.parametrize("seed", range(20))
def test_copies_are_found_whatever_their_case_and_spacing(seed):
    rng = random.Random(seed)
    words = ["a", "I"] if seed % 2 else ["a", "Straße", "ﬁn", "می\u200cرود", "x" * 20]
    sentences = [rng.choices(words, k=rng.randint(1, 30)) for _ in range(40)]
    sentences += [[*sentence, "more"] for sentence in sentences]

    def typed(sentence):
        spaces = rng.choice([SPACES, " "])
        text = "".join(rng.choice([word, word.upper()]) + rng.choice(spaces) for word in sentence)
        return rng.choice(["", "", " "]) + rng.choice([text, text.rstrip()])

    documents = tuple(Document("de", str(n), "train", typed(rng.choice(sentences)), ()) for n in range(300))
    texts = [comparable(document.text) for document in documents]
    assert Corpus("any", "multi-label", (), documents).originals == [texts.index(text) for text in texts]
