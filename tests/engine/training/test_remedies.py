"""Each remedy against a plain PyTorch loop, and LoRA against peft, with dropout off."""

import copy

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional

from framing.data.hashing import derive_seed
from framing.engine.jobs.messages import Progress
from framing.engine.scoring.decisions import gold_matrix
from framing.engine.store import contents, queue, reads
from framing.engine.store.database import Database
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.stage_data import StageData
from framing.engine.training.loop import epoch_batches
from framing.engine.training.models import loading, pretrained, trainable
from framing.engine.training.tensor_files import read_tensors
from tests.support import tiny
from tests.support.engine import drain, outcome, tiny_study, train
from tests.support.reference import padded_batch, plain_probabilities, plain_training

FORGETTING = {"stage_rate_decay": 0.5, "parent_average": 0.3, "distillation": 2}
FIXED = {"patience": 0, "max_epochs": 1, "weight_decay": 0.5, "adam_epsilon": 1e-4, "piece_tokens": 40}


def plain_loss(settings, gold, multi_label, parent, tokenizer):
    if multi_label:
        weights = ((len(gold) - gold.sum(0)) / gold.sum(0)).clamp(max=10)
    else:
        weights = torch.tensor(compute_class_weight("balanced", classes=np.arange(3), y=gold.numpy())).float()
    weights = weights if settings.class_weights == "balanced" else torch.ones(3)

    def loss_of(logits, texts, labels):
        with torch.no_grad():
            taught = (parent.eval()(**padded_batch(tokenizer, texts)).logits if parent else logits) / 2
        if multi_label:
            own = functional.binary_cross_entropy_with_logits(logits, labels, pos_weight=weights)
            distilled = functional.binary_cross_entropy((logits / 2).sigmoid(), taught.sigmoid())
        else:
            own = (weights[labels] * functional.cross_entropy(logits, labels, reduction="none")).mean()
            distilled = functional.kl_div((logits / 2).log_softmax(-1), taught.softmax(-1), reduction="batchmean")
        return own + (settings.distillation * distilled if parent else 0)

    return loss_of


def with_peft(model, start, rank):
    import peft

    names = [name.removesuffix(".lora_a") for name in start if name.endswith(".lora_a")]
    head = [name for name, _ in model.named_children() if "classifier" in name]
    adapted = peft.get_peft_model(
        model, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=names, modules_to_save=head)
    )
    for name in names:
        model.get_submodule(name).lora_A["default"].weight.data.copy_(start[f"{name}.lora_a"])
    return adapted, len(names)


@pytest.mark.parametrize(
    ("family", "multi_label", "arm", "changes"),
    [
        ("xlm-roberta", True, "ordered", {**FORGETTING, "class_weights": "balanced"}),
        ("distilbert", False, "ordered", {**FORGETTING, "class_weights": "balanced"}),
        ("xlm-roberta", False, "cumulative", {"lora_rank": 2, "learning_rate": 0.02}),
        ("distilbert", True, "ordered", {"lora_rank": 2, "learning_rate": 0.02, "trainable_layers": 2}),
    ],
)
def test_three_stages_predict_as_a_plain_loop_does(family, multi_label, arm, changes, db, tmp_path, monkeypatch):
    monkeypatch.setattr(trainable, "LORA_DROPOUT", 0)
    rows = [row for n, row in enumerate(tiny.invent_rows(multi_label=multi_label)) if n % 6]
    source, data = tiny.build_model(tmp_path / "model", family, dropout=0), tiny.write_rows(tmp_path / "a.tsv", rows)
    untrained, run = train(
        db, tiny_study(data, source, settings=FIXED | changes | {"group_column": "none"}, arms=f"untrained,{arm}")
    )
    setup, paths = contents.setup_of(db, run), reads.paths(db, [untrained.id, run.id])
    corpus, settings, tokenizer = contents.corpus(db, setup.corpus), setup.settings, pretrained.load_tokenizer(source)
    stage_data = StageData(Rows(corpus, Supplement(), settings), setup.validation, setup.seed)

    def model_of(stage):
        (model, _), (weights, _) = (
            loading.load_for_classification(source, corpus),
            read_tensors(db.folder.weights(stage.key)),
        )
        loading.apply_weights(model, weights)
        return model, weights

    def batch_of(rows):
        gold = torch.from_numpy(gold_matrix([stage_data.rows.labels[row] for row in rows], corpus.labels)).float()
        return [stage_data.rows.texts[row].content for row in rows], gold if multi_label else gold.argmax(1)

    plain, start = model_of(paths[untrained.id][0])
    if settings.lora_rank:
        plain, matrices = with_peft(plain, start, settings.lora_rank)
        assert matrices == 6 * changes.get("trainable_layers", 3)
    for place, stage in enumerate(paths[run.id]):
        assert stage.step.languages == tiny.LANGUAGES[0 if arm == "cumulative" else place : place + 1]
        rows, parent = np.array(stage_data.training_rows(stage.step)), copy.deepcopy(plain) if place else None
        batches = epoch_batches(len(rows), settings.batch_size, derive_seed(setup.seed, stage.stream), 0)
        rates = {
            n: getattr(settings, n) * settings.stage_rate_decay**place for n in ("learning_rate", "head_learning_rate")
        }
        loss_of = plain_loss(settings, batch_of(rows)[1], multi_label, parent, tokenizer)
        plain_training(
            plain, tokenizer, [batch_of(rows[b]) for b in batches], settings.model_copy(update=rates), loss_of
        )
        for own, earlier in zip(plain.parameters(), parent.parameters(), strict=True) if parent else ():
            own.data = (1 - settings.parent_average) * own.data + settings.parent_average * earlier.data

    exported = model_of(stage)[0]
    for language, role, digest in setup.blocks:
        texts, stored = batch_of(stage_data.scored(language, role))[0], contents.probabilities(db, stage.key, [digest])
        for model in (plain, exported):
            np.testing.assert_allclose(
                stored[digest], plain_probabilities(model, tokenizer, texts, multi_label), atol=1e-4
            )


@pytest.mark.parametrize("phase", ["training", "scoring"])
def test_a_stop_changes_nothing(phase, db, tmp_path, tiny_model, multi_label_file):
    settings = {**FIXED, **FORGETTING, "lora_rank": 2, "class_weights": "balanced", "max_epochs": 2}
    settings |= {"contrastive_weight": 0.1, "long_texts": "windows", "max_length": 10}
    study, calm = (
        tiny_study(multi_label_file, tiny_model, settings=settings, orders=["en,fr"], arms="ordered"),
        Database(tmp_path / "calm.db"),
    )

    def stop_in_the_second_stage(job, events):
        reached = job.stage.parent and any(isinstance(e, Progress) and e.phase == phase for e in events)
        if reached:
            with db.writing():
                queue.halt(db, [1], "stopped")
        return reached

    assert train(db, study, stop_in_the_second_stage)[0].status == "stopped"
    drain(db, lambda: queue.requeue(db, [1], {}))
    assert outcome(db, reads.runs(db)[0]) == outcome(calm, train(calm, study)[0])
