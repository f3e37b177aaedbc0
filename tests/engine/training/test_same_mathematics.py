"""With dropout off, our training must be transformers' model under AdamW, to float tolerance."""

import numpy as np
import pytest
import torch

from framing.data.hashing import derive_seed
from framing.data.sources import load_corpus
from framing.engine.jobs.messages import Reporter
from framing.engine.scoring.decisions import gold_matrix
from framing.engine.store import contents, reads
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from framing.engine.training.loop import epoch_batches
from framing.engine.training.models import loading, packing, pretrained
from framing.engine.training.runtime import Runtime
from framing.engine.training.tensor_files import read_tensors
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.reference import padded_batch, plain_probabilities, plain_training

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def without_dropout(tmp_path_factory):
    families = ("bert", "xlm-roberta", "distilbert")
    return {family: tiny.build_model(tmp_path_factory.mktemp(family), family, dropout=0) for family in families}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_logits_and_gradients_match_the_plain_model(family, device, without_dropout, single_label_file):
    source, corpus = without_dropout[family], load_corpus(single_label_file)
    long = " ".join(tiny.FILLERS["en"] * 4)
    texts = [long, long[:150], *(d.text for d in corpus.documents[:12]), "en1 <pad> en2", ""]
    settings = make_settings({"precision": "fp32", "max_length": 64})
    runtime = Runtime(torch.device(device), settings, Reporter(lambda event: None))
    ours = loading.build_classifier(source, {}, corpus, texts, settings, runtime)
    ours.load(None, 0, range(len(texts)))
    plain, _ = loading.load_for_classification(source, corpus)
    loading.apply_weights(plain, ours.weights())
    rows = np.argsort(-ours.tokens.lengths, kind="stable")
    pull = torch.randn(len(texts), 3, generator=torch.Generator().manual_seed(0))

    ours.set_training(True)
    logits = ours.logits(rows).cpu()
    expected = plain.train()(**padded_batch(pretrained.load_tokenizer(source), [texts[row] for row in rows])).logits
    (logits * pull).sum().backward()
    (expected * pull).sum().backward()

    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)
    trained = ours.trainable()
    for name, parameter in plain.named_parameters():
        if "word_embeddings" in name:
            found = torch.zeros_like(parameter)
            found[np.unique(ours.tokens.ids)] = trained["word_table.rows"].grad.cpu()
        else:
            found = torch.zeros_like(parameter) if trained[name].grad is None else trained[name].grad.cpu()
        torch.testing.assert_close(found, parameter.grad, atol=2e-5, rtol=1e-3, msg=lambda text, n=name: f"{n}: {text}")


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_cards_joined_products_and_rectangles_give_the_cpus_gradients(
    precision, without_dropout, single_label_file, monkeypatch
):
    monkeypatch.setitem(packing._PADDING_PAIRS, "cuda", 200)
    corpus = load_corpus(single_label_file)
    texts = [document.text for document in corpus.documents[:16]]

    def gradients(device, precision):
        settings = make_settings({"precision": precision})
        runtime = Runtime(torch.device(device), settings, Reporter(id))
        ours = loading.build_classifier(without_dropout["bert"], {}, corpus, texts, settings, runtime)
        ours.load(None, 0, range(len(texts)))
        ours.set_training(True)
        with runtime.autocast():
            logits = ours.logits(np.argsort(-ours.tokens.lengths, kind="stable"))
        (100 * logits.float()[:, 0]).sum().backward()
        return {name: value.grad.cpu() for name, value in ours.trainable().items() if "key.bias" not in name}

    expected, found = gradients("cpu", "fp32"), gradients("cuda", precision)
    for name, gradient in expected.items():
        assert (found[name] - gradient).norm() <= 0.1 * gradient.norm(), name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("family", "multi_label", "changes"),
    [
        ("xlm-roberta", True, {}),
        ("bert", False, {"piece_tokens": 30}),
        ("xlm-roberta", False, {"warmup_steps": 3, "schedule": "linear"}),
        ("bert", True, {"optimizer": "adam", "batch_size": 5}),
        ("xlm-roberta", True, {"trainable_layers": 2}),
        ("bert", False, {"trainable_layers": 1, "frozen_cache_gb": 0}),
        ("bert", False, {"trainable_layers": 0}),
        ("distilbert", False, {"piece_tokens": 40}),
        ("distilbert", True, {"trainable_layers": 1}),
    ],
)
def test_two_stages_end_on_the_weights_of_a_plain_loop(
    family, multi_label, changes, device, db, without_dropout, single_label_file, multi_label_file
):
    source, data = without_dropout[family], multi_label_file if multi_label else single_label_file
    # A large epsilon keeps Adam from blowing rounding noise up into whole steps where a gradient is truly zero.
    fixed = {"patience": 0, "max_epochs": 2, "weight_decay": 0.5, "adam_epsilon": 1e-4, "clip_norm": 0.7}
    values = {**fixed, **changes, "device": device, "precision": "fp32"}
    untrained, run = train(db, tiny_study(data, source, settings=values, orders=["en,fr"], arms="untrained,ordered"))
    setup, paths = contents.setup_of(db, run), reads.paths(db, [untrained.id, run.id])
    corpus, settings = contents.corpus(db, setup.corpus), setup.settings
    stage_data = StageData(Rows(corpus, Supplement(), settings), setup.validation, setup.seed)
    tokenizer = pretrained.load_tokenizer(source)

    def model_of(stage):
        model, _ = loading.load_for_classification(source, corpus)
        loading.apply_weights(model, read_tensors(db.folder.weights(stage.key))[0])
        return model

    def batch_of(rows):
        gold = torch.from_numpy(gold_matrix([stage_data.rows.labels[row] for row in rows], corpus.labels)).float()
        return [stage_data.rows.texts[row].content for row in rows], gold if multi_label else gold.argmax(1)

    plain = model_of(paths[untrained.id][0])
    before = plain.get_input_embeddings().weight.detach().clone()
    if (top := settings.trainable_layers) != "all":
        for name, parameter in plain.base_model.named_parameters():
            parameter.requires_grad = top > 0 and any(f"layer.{2 - n}." in name or "pooler" in name for n in range(top))
    for stage in paths[run.id]:
        rows, stream = np.array(stage_data.training_rows(stage.step)), derive_seed(setup.seed, stage.stream)
        batches = [b for epoch in range(2) for b in epoch_batches(len(rows), settings.batch_size, stream, epoch)]
        losses = plain_training(plain, tokenizer, [batch_of(rows[batch]) for batch in batches], settings)
        mean = np.average(losses[: len(losses) // 2], weights=[len(batch) for batch in batches[: len(losses) // 2]])
        assert reads.epochs(db, [stage.key])[stage.key][0].train_loss == pytest.approx(mean, abs=1e-4)

    ours = dict(model_of(stage).named_parameters())
    for name, parameter in plain.named_parameters():
        torch.testing.assert_close(ours[name], parameter, atol=3e-5, rtol=1e-4, msg=lambda text, n=name: f"{n}: {text}")
    unseen = tokenizer.convert_tokens_to_ids(tiny.UNSEEN_WORDS)
    decays = top == "all" and settings.optimizer == "adamw"
    assert torch.equal(plain.get_input_embeddings().weight[unseen], before[unseen]) != decays
    for language, role, digest in setup.blocks:
        expected = plain_probabilities(plain, tokenizer, batch_of(stage_data.scored(language, role))[0], multi_label)
        np.testing.assert_allclose(contents.probabilities(db, stage.key, [digest])[digest], expected, atol=1e-4)
    texts, labels = batch_of(stage_data.scored("fr", "validation"))
    last = [epoch for epoch in reads.epochs(db, [stage.key])[stage.key] if epoch.language == "fr"][-1]
    assert last.val_loss == pytest.approx(plain(**padded_batch(tokenizer, texts), labels=labels).loss.item(), abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_dropout_spreads_logits_as_the_plain_model_does(family, tmp_path, single_label_file):
    source, corpus = tiny.build_model(tmp_path, family, dropout=0.3, layers=2), load_corpus(single_label_file)
    texts, settings = [corpus.documents[0].text] * 3000, make_settings({})
    ours = loading.build_classifier(
        source, {}, corpus, texts, settings, Runtime(torch.device("cpu"), settings, Reporter(id))
    )
    ours.load(None, 0, [0])
    plain, _ = loading.load_for_classification(source, corpus)
    loading.apply_weights(plain, ours.weights())
    ours.set_training(True)
    torch.manual_seed(0)
    with torch.no_grad():
        found = ours.logits(np.arange(len(texts)))
        expected = plain.train()(**padded_batch(pretrained.load_tokenizer(source), texts)).logits
    torch.testing.assert_close(found.std(0), expected.std(0), rtol=0.07, atol=0)
    torch.testing.assert_close(found.mean(0), expected.mean(0), rtol=0, atol=0.1 * expected.std(0).max().item())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("layers", ["all", 1])
def test_mixed_precision_follows_float32(layers, precision, device, db, without_dropout, single_label_file):
    def losses(precision):
        values = {"precision": precision, "device": device, "trainable_layers": layers, "patience": 0}
        [run] = train(db, tiny_study(single_label_file, without_dropout["bert"], settings=values, arms="shuffled"))
        [stage] = reads.paths(db, [run.id])[run.id]
        assert (run.status, stage.environment["precision"]) == ("done", precision)
        return [epoch.train_loss for epoch in reads.epochs(db, [stage.key])[stage.key]]

    mixed, exact = losses(precision), losses("fp32")
    assert mixed != exact
    assert mixed == pytest.approx(exact, abs=0.1)
