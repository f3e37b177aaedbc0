"""Sentence pairs are encoded as the tokenizer does it, and give the logits and gradients of transformers' own model."""

import numpy as np
import pytest
import torch
import transformers

from framing.data.errors import InputError
from framing.data.sources import load_corpus
from framing.engine.jobs.messages import Reporter
from framing.engine.planning.cut_texts import cut_share
from framing.engine.services.tables import build_table
from framing.engine.store.folder import Folder
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.models import loading, pretrained
from framing.engine.training.objectives.masked_lm import MaskedLMObjective, mask_tokens
from framing.engine.training.runtime import Runtime
from tests.support import tiny
from tests.support.engine import tiny_study, train

EN, FR = tiny.FILLERS["en"], tiny.FILLERS["fr"]
SIZES = [(3, 4), (20, 2), (2, 20), (20, 19), (0, 3), (3, 0)]
PAIRS = [(" ".join(EN[:first]), " ".join(FR[:second])) for first, second in SIZES]
WITH_SEGMENTS = {"bert": True, "rembert": True, "xlm-roberta": False, "distilbert": False}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The tiny DistilBERT's tokenizer can give segment ids, which the model does not take."""
    no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "classifier_dropout_prob": 0}
    fields = {"xlm-roberta": {"type_vocab_size": 1}, "rembert": no_dropout}
    return {
        family: tiny.build_model(tmp_path_factory.mktemp(family), family, dropout=0, **fields.get(family, {}))
        for family in WITH_SEGMENTS
    }


@pytest.fixture(scope="module")
def pair_file(tmp_path_factory):
    return tiny.write_rows(tmp_path_factory.mktemp("pairs") / "pairs.tsv", tiny.invent_pairs())


def classifier_for(source, corpus, pairs, **values):
    settings = make_settings(tiny.ON_DEVICE, values)
    runtime = Runtime(torch.device(tiny.DEVICE), settings, Reporter(id))
    classifier = loading.build_classifier(source, {}, corpus, pairs, settings, runtime)
    classifier.load(None, 0, range(len(pairs)))
    return classifier, runtime


def plain_model(source, corpus, classifier):
    model, _ = loading.load_for_classification(source, corpus)
    loading.apply_weights(model, classifier.weights())
    return model


def encoded(source, family, pairs, max_length=64):
    firsts, seconds = map(list, zip(*pairs, strict=True))
    options = {"padding": True, "truncation": True, "max_length": max_length, "return_tensors": "pt"}
    return pretrained.load_tokenizer(source)(firsts, seconds, return_token_type_ids=WITH_SEGMENTS[family], **options)


@pytest.mark.parametrize(
    ("family", "layers", "cached"),
    [
        *((family, "all", False) for family in WITH_SEGMENTS),
        ("bert", 1, False),
        ("bert", 1, True),
        ("bert", 0, True),
        ("xlm-roberta", 2, True),
    ],
)
def test_logits_and_gradients_are_those_of_transformers(family, layers, cached, models, single_label_file):
    source, corpus = models[family], load_corpus(single_label_file)
    ours, runtime = classifier_for(source, corpus, PAIRS, max_length=16, trainable_layers=layers)
    if cached:
        runtime.frozen_micro_batch_tokens = 30
        ours.cache_frozen_layers([range(len(PAIRS))], runtime)
    plain = plain_model(source, corpus, ours)
    rows = np.argsort(-ours.tokens.lengths, kind="stable")
    batch = encoded(source, family, [PAIRS[row] for row in rows], max_length=16)
    pull = torch.randn(len(PAIRS), 3, generator=torch.Generator().manual_seed(0))

    ours.set_training(True)
    logits, expected = ours.logits(rows).cpu(), plain.train()(**batch).logits
    (logits * pull).sum().backward()
    (expected * pull).sum().backward()

    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)
    gradients = {name: parameter.grad for name, parameter in plain.named_parameters()}
    gradients["word_table.rows"] = plain.get_input_embeddings().weight.grad[np.unique(ours.tokens.ids)]
    for name, parameter in ours.trainable().items():
        if name != "word_table.decay":
            found = torch.zeros_like(gradients[name]) if parameter.grad is None else parameter.grad.cpu()
            torch.testing.assert_close(found, gradients[name], atol=2e-5, rtol=1e-3, msg=name)
    if WITH_SEGMENTS[family]:
        assert not torch.allclose(expected, plain(batch["input_ids"], batch["attention_mask"]).logits, atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "rembert"])
@pytest.mark.parametrize(
    ("long_texts", "expected"),
    [
        (
            "head-tail",
            [
                [(EN[:3], FR[:4])],
                [(EN[:1] + EN[15:], FR[:2])],
                [(EN[:2], FR[:1] + FR[15:])],
                [(EN[:1] + EN[17:], FR[:1] + FR[16:19])],
            ],
        ),
        (
            "windows",
            [
                [(EN[:3], FR[:4])],
                [(EN[:6], FR[:2]), (EN[7:13], FR[:2]), (EN[14:], FR[:2])],
                [(EN[:2], FR[:6]), (EN[:2], FR[7:13]), (EN[:2], FR[14:])],
                [(EN[:4], FR[:4]), (EN[8:12], FR[7:11]), (EN[16:], FR[15:19])],
            ],
        ),
    ],
)
def test_both_texts_of_a_long_pair_are_read(long_texts, expected, family, models, single_label_file):
    source, corpus = models[family], load_corpus(single_label_file)
    ours, runtime = classifier_for(source, corpus, PAIRS[:4], max_length=11, long_texts=long_texts, max_windows=3)
    plain = plain_model(source, corpus, ours).eval()
    for found, rows in zip(ours.predict(range(4), runtime, id), expected, strict=True):
        batch = encoded(source, family, [(" ".join(first), " ".join(second)) for first, second in rows])
        pooled = plain.base_model(**batch)[0][:, :1].amax(0, keepdim=True)
        torch.testing.assert_close(found, plain.classifier(plain.base_model.pooler(pooled))[0], atol=1e-5, rtol=1e-4)


def test_a_length_that_leaves_no_room_for_both_texts_is_refused(models, single_label_file):
    with pytest.raises(InputError, match="needs at least 6 tokens"):
        classifier_for(models["xlm-roberta"], load_corpus(single_label_file), PAIRS, max_length=5)


def test_masked_training_reads_pairs_with_their_segments_beside_single_texts(models, pair_file, tmp_path):
    source, settings = models["bert"], make_settings(tiny.ON_DEVICE, {"piece_tokens": 100})
    rows = Rows(load_corpus(pair_file), Supplement(unlabelled=("en1 en2 en3",)), settings)
    stage_data, step = StageData(rows, [0], 0), Step("mlm", ("en",))
    runtime = Runtime(torch.device(tiny.DEVICE), settings, Reporter(id))
    objective = MaskedLMObjective(source, stage_data, step, Folder(tmp_path), runtime)
    torch.manual_seed(1)
    found = sum(objective.losses(np.arange(objective.size))).cpu()

    tokenizer, texts = pretrained.load_tokenizer(source), stage_data.mlm_texts(step)
    assert [text.pair is None for text in texts[-2:]] == [False, True]
    options = {"truncation": True, "max_length": 66, "return_token_type_ids": True}
    batch = tokenizer.pad([tokenizer(text.content, text.pair, **options) for text in texts], return_tensors="pt")
    present, labels = batch["attention_mask"] == 1, torch.full_like(batch["input_ids"], -100)
    torch.manual_seed(1)
    shown, targets = mask_tokens(batch["input_ids"][present].numpy(), tokenizer, 0.15, int(torch.randint(2**32, ())))
    batch["input_ids"][present], labels[present] = torch.from_numpy(shown), torch.from_numpy(targets)
    expected = transformers.AutoModelForMaskedLM.from_pretrained(source, use_kernels=False)(**batch, labels=labels)
    torch.testing.assert_close(found, expected.loss)


def test_a_study_learns_from_the_second_text_however_long_the_first(db, pair_file, tiny_model):
    settings = {"max_length": 24, "max_epochs": 10, "patience": 0}
    train(db, tiny_study(pair_file, tiny_model, settings=settings, arms="shuffled"))
    assert build_table(db, "compare").rows[0]["mean"] > 0.9


def test_the_share_that_is_cut_counts_both_texts(pair_file, tiny_model):
    rows = tiny.invent_pairs()
    too_long = sum(len(f"{row['text']} {row['text_pair']}".split()) + 4 > 30 for row in rows)
    assert cut_share(load_corpus(pair_file), make_settings({"model": tiny_model, "max_length": 30})) == too_long / len(
        rows
    )
