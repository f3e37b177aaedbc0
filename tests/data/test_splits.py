from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framing.data.corpus import Corpus, Document, comparable
from framing.data.splits import validation_indices


def corpus_of(documents):
    labels = sorted({label for document in documents for label in document.labels or ()})
    return Corpus("made", "multi-label", tuple(labels), tuple(documents))


def language(code, size, *, split="train", labels=lambda n: ("abc"[n % 3],), group=lambda n: None):
    return [Document(code, f"{split}{n}", split, f"text {n}", labels(n), group(n)) for n in range(size)]


def held_out(corpus, share=0.3, seed=0, **options):
    indices = validation_indices(corpus, share, seed, **options)
    assert indices == sorted(set(indices))
    return [corpus.documents[index] for index in indices]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    labels=st.lists(st.sets(st.sampled_from("abcd")).map(tuple), min_size=1, max_size=30),
    share=st.floats(0.01, 0.99),
    stratify=st.booleans(),
)
def test_sizes_are_exact_and_leave_one_on_each_side(labels, share, stratify):
    size = len(labels)
    corpus = corpus_of(language("en", size, labels=labels.__getitem__))
    assert len(held_out(corpus, share, stratify=stratify)) == min(max(round(share * size), 1), size - 1)


def test_a_rare_label_is_shared_in_proportion():
    corpus = corpus_of(language("en", 100, labels=lambda n: ("common", "rare") if n < 10 else ("common",)))

    def rare(**options):
        return {sum("rare" in d.labels for d in held_out(corpus, seed=seed, **options)) for seed in range(10)}

    assert rare() == {3}
    assert len(rare(stratify=False)) > 1


def test_only_the_seed_and_a_languages_own_training_rows_decide():
    french = language("fr", 30)
    others = [
        *language("de", 20),
        *language("fr", 9, split="test", labels=lambda n: ("a0",)),
        *language("fr", 5, split="dev"),
        Document("fr", "unlabelled", "train", "text", None),
    ]
    alone = held_out(corpus_of(french))
    assert [d for d in held_out(corpus_of(french + others)) if d.language == "fr"] == alone
    assert held_out(replace(corpus_of(french), labels=("c", "z", "b", "a"))) == alone
    assert held_out(corpus_of(french), seed=1) != alone


def test_groups_stay_whole_across_languages():
    documents = [d for code, size in (("en", 40), ("fr", 20), ("de", 3)) for d in language(code, size, group=str)]
    for seed in range(10):
        chosen = held_out(corpus_of(documents), 0.25, seed)
        groups = {document.group for document in chosen}
        assert sorted(chosen) == sorted(document for document in documents if document.group in groups)
        assert Counter(document.language for document in chosen) == {"en": 10, "fr": 5, "de": 1}


@pytest.mark.parametrize("share", [0.05, 0.95])
def test_large_groups_still_leave_one_on_each_side(share):
    corpus = corpus_of(language("en", 20, group=lambda n: str(n // 10)))
    assert len(held_out(corpus, share)) == 10


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(texts=st.lists(st.sampled_from(["a b", "A  b", *"cdefghij"]), min_size=8, max_size=30), seed=st.integers(0, 9))
def test_copies_stay_on_one_side_in_every_language(texts, seed):
    corpus = corpus_of([Document(("en", "fr")[n % 2], str(n), "train", text, ("x",)) for n, text in enumerate(texts)])
    chosen = held_out(corpus, seed=seed, copies_together=True)
    assert not {comparable(d.text) for d in chosen} & {comparable(d.text) for d in corpus.documents if d not in chosen}
