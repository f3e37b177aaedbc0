import numpy as np
import pytest
import torch
import transformers

from framing.data.sources import load_corpus
from framing.engine.jobs.messages import Reporter
from framing.engine.store import reads
from framing.engine.store.folder import Folder
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.objectives.masked_lm import MaskedLMObjective, mask_tokens
from framing.engine.training.runtime import Runtime
from framing.engine.training.tensor_files import read_tensors
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.reference import padded_batch


def test_masking_follows_berts_shares_and_spares_special_tokens():
    tokenizer = tiny.build_tokenizer()
    ids = np.tile(np.array(tokenizer("en1 en2 en3 en4")["input_ids"]), 20_000)
    shown, targets = mask_tokens(ids, tokenizer, 0.15, seed=0)
    chosen = targets != -100
    assert chosen.sum() / 80_000 == pytest.approx(0.15, abs=0.005)
    assert (shown[chosen] == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.015)
    assert (shown[chosen] == ids[chosen]).mean() == pytest.approx(0.1, abs=0.015)
    assert not np.isin(ids[chosen], tokenizer.all_special_ids).any()
    assert np.array_equal(shown[~chosen], ids[~chosen])


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "distilbert"])
def test_the_loss_at_masked_positions_is_transformers_own(family, tmp_path, single_label_file):
    source, settings = (
        tiny.build_model(tmp_path, family, dropout=0),
        make_settings({"piece_tokens": 40}, tiny.ON_DEVICE),
    )
    stage_data, step = (
        StageData(Rows(load_corpus(single_label_file), Supplement(), settings), [0], 0),
        Step("mlm", ("en",)),
    )
    objective = MaskedLMObjective(
        source, stage_data, step, Folder(tmp_path), Runtime(torch.device(tiny.DEVICE), settings, Reporter(id))
    )
    torch.manual_seed(1)
    terms = list(objective.losses(np.arange(16)))

    tokenizer = tiny.build_tokenizer()
    batch = padded_batch(tokenizer, [text.content for text in stage_data.mlm_texts(step)[:16]])
    present, labels = batch["attention_mask"] == 1, torch.full_like(batch["input_ids"], -100)
    torch.manual_seed(1)
    shown, targets = mask_tokens(batch["input_ids"][present].numpy(), tokenizer, 0.15, int(torch.randint(2**32, ())))
    batch["input_ids"][present], labels[present] = torch.from_numpy(shown), torch.from_numpy(targets)
    assert len(terms) > 1
    torch.testing.assert_close(
        sum(terms).cpu(), transformers.AutoModelForMaskedLM.from_pretrained(source)(**batch, labels=labels).loss
    )


@pytest.mark.parametrize("lm_head", [True, False])
def test_one_stage_lowers_held_out_loss_before_every_arm(lm_head, db, tmp_path, single_label_file):
    model = tiny.build_model(tmp_path / "model", lm_head=lm_head)
    settings = {"mlm_epochs": 5, "mlm_learning_rate": 0.003, "max_epochs": 1}
    runs = train(db, tiny_study(single_label_file, model, settings=settings, arms="shuffled,untrained"))
    (first, _), (same, untrained) = reads.paths(db, [run.id for run in runs]).values()

    losses = np.array([epoch.val_loss for epoch in reads.epochs(db, [first.key])[first.key]]).reshape(5, -1).mean(1)
    assert (first.key, first.label) == (same.key, "mlm")
    assert losses[-1] < losses[0]
    learnt, passed_on = (read_tensors(db.folder.weights(stage.key))[0] for stage in (first, untrained))
    assert all(torch.equal(learnt[name], passed_on[name]) for name in learnt if "word_embeddings" not in name)
    assert any("no pretrained language-model head" in notice.text for notice in reads.notices(db)) != lm_head
