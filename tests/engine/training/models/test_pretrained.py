"""Loading a model runs no downloaded code, unpickles nothing, and explains a tokenizer that does not fit."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from framing.data.errors import InputError
from framing.engine.hub.models import revision_of
from framing.engine.jobs.messages import Reporter
from framing.engine.study.settings import make_settings
from framing.engine.training.models import pretrained
from framing.engine.training.runtime import Runtime
from framing.engine.training.translation import Translator
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.translators import build_translator


@pytest.fixture
def model(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def change_config(folder, **fields):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def load(folder):
    return pretrained.load_model(transformers.AutoModelForSequenceClassification, str(folder))[0]


def translator(folder, **settings):
    runtime = Runtime(torch.device(tiny.DEVICE), make_settings(settings), Reporter(id))
    return Translator(folder, revision_of(folder), runtime)


def test_no_model_is_set_to_download_kernels(model, tmp_path, single_label_file, db, monkeypatch):
    asked, set_use_kernels = [], transformers.PreTrainedModel.set_use_kernels

    def watched(self, use_kernels, *others):
        asked.append((type(self).__name__, use_kernels))
        return set_use_kernels(self, use_kernels, *others)

    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", watched)
    train(db, tiny_study(single_label_file, str(model), settings={"mlm_epochs": 1, "max_epochs": 1}, arms="shuffled"))
    translator(build_translator(tmp_path / "translator", "t5"))
    kinds = "XLMRobertaForMaskedLM", "XLMRobertaForSequenceClassification", "T5ForConditionalGeneration"
    assert asked == [(kind, False) for kind in kinds]


@pytest.mark.parametrize("field", ["attn_implementation", "_attn_implementation"])
@pytest.mark.parametrize("kernel", ["kernels-community/flash-attn2", "flash_attention_2"])
def test_a_kernel_that_the_configuration_names_is_not_used(field, kernel, model):
    change_config(model, **{field: kernel})
    assert load(model).config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("fields", "files", "message"),
    [
        ({"quantization_config": {"quant_method": "fp8"}}, {}, "quantised"),
        ({"_attn_implementation_internal": "someone/kernel"}, {}, "forces a kernel"),
        ({"transformers_weights": "adapter_model.bin"}, {}, "pickled"),
        ({}, {"model.safetensors.index.json": {"weight_map": {"a": "shard.bin"}}}, "pickled"),
        ({}, {"adapter_config.json": {"base_model_name_or_path": "another/model"}}, "adapter"),
    ],
)
def test_files_that_would_fetch_code_or_unpickle_are_refused(fields, files, message, model):
    change_config(model, **fields)
    for name, content in files.items():
        (model / name).write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load(model)


def cut_embeddings(auto_class, folder, size):
    loaded = auto_class.from_pretrained(folder, use_kernels=False)
    loaded.resize_token_embeddings(size)
    loaded.save_pretrained(folder)


@pytest.mark.parametrize("settings", [{}, {"mlm_epochs": 1}], ids=["classifier", "masked"])
def test_a_tokenizer_with_more_entries_than_embeddings_is_explained(settings, model, db, single_label_file):
    cut_embeddings(transformers.AutoModelForMaskedLM, model, 40)
    [run] = train(db, tiny_study(single_label_file, str(model), settings=settings, arms="shuffled"))
    assert run.status == "failed"
    assert "the model has only 40 embeddings" in run.error


def test_so_is_a_translators(tmp_path):
    folder = build_translator(tmp_path, "t5")
    cut_embeddings(transformers.AutoModelForSeq2SeqLM, folder, 4)
    with pytest.raises(InputError, match="only 4 embeddings"):
        translator(folder).translate(["de1 de2"], "de", "en")


def test_entries_that_no_text_uses_do_no_harm(model, db, single_label_file):
    cut_embeddings(transformers.AutoModelForMaskedLM, model, len(tiny.build_tokenizer()) - len(tiny.UNSEEN_WORDS))
    [run] = train(db, tiny_study(single_label_file, str(model), settings={"max_epochs": 1}, arms="shuffled"))
    assert run.status == "done"


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("family", "precision", "dtype"),
    [("m2m100", "fp16", torch.float16), ("t5", "bf16", torch.bfloat16), ("t5", "fp16", torch.float32)],
)
def test_a_card_translates_in_16_bits_unless_they_overflow(family, precision, dtype, tmp_path, monkeypatch):
    seen, generate = [], transformers.GenerationMixin.generate
    monkeypatch.setattr(
        transformers.GenerationMixin,
        "generate",
        lambda model, **options: seen.append(model.dtype) or generate(model, **options),
    )
    assert len(translator(build_translator(tmp_path, family), precision=precision).translate(["de1"], "de", "en")) == 1
    assert seen == [dtype]
