import random

import pytest
import torch

from framing.data.sources import load_corpus
from framing.engine.jobs.messages import Reporter
from framing.engine.planning.planner import plan_study
from framing.engine.services.design import model_use
from framing.engine.services.tables import build_table
from framing.engine.study.settings import make_settings
from framing.engine.training.models import loading, pretrained
from framing.engine.training.runtime import Runtime
from tests.support import tiny
from tests.support.engine import tiny_study, train

WORDS = [*tiny.FILLERS["en"], *tiny.FILLERS["fr"]]


@pytest.mark.parametrize("family", ["xlm-roberta", "rembert"])
@pytest.mark.parametrize(
    ("mode", "parts"),
    [
        ("head-tail", [[WORDS[:2] + WORDS[34:]], [WORDS[:5]], [WORDS[:2] + WORDS[5:11]]]),
        ("windows", [[WORDS[:8], WORDS[16:24], WORDS[32:]], [WORDS[:5]], [WORDS[:8], WORDS[3:11]]]),
    ],
)
def test_the_head_gets_the_maximum_over_the_parts_first_tokens(family, mode, parts, tmp_path, single_label_file):
    source, corpus = tiny.build_model(tmp_path, family), load_corpus(single_label_file)
    settings = make_settings({"max_length": 10, "long_texts": mode, "max_windows": 3})
    runtime, texts = Runtime(torch.device("cpu"), settings, Reporter(id)), [" ".join(WORDS[:n]) for n in (40, 5, 11)]
    ours = loading.build_classifier(source, {}, corpus, texts, settings, runtime)
    ours.load(None, 0, range(3))
    (plain, _), tokenizer = loading.load_for_classification(source, corpus), pretrained.load_tokenizer(source)
    loading.apply_weights(plain, ours.weights())
    for found, windows in zip(ours.predict(range(3), runtime, id), parts, strict=True):
        encoded = tokenizer([" ".join(words) for words in windows], return_tensors="pt")
        pooled = plain.base_model(**encoded)[0][:, :1].amax(0, keepdim=True)
        expected = plain.classifier(plain.base_model.pooler(pooled) if family == "rembert" else pooled)
        torch.testing.assert_close(found, expected[0], atol=1e-5, rtol=1e-4)


def test_windows_learn_evidence_past_the_cut_and_truncation_does_not(db, tmp_path, tiny_model):
    chance = random.Random(0)
    rows = [
        row | {"text": " ".join([*chance.choices(WORDS, k=8), *chance.choices(tiny.CUES[row["labels"]], k=4)])}
        for row in tiny.invent_rows(test=20)
    ]
    settings = {"max_length": 8, "max_epochs": 8, "patience": 0, "trainable_layers": 2}
    study = tiny_study(tiny.write_rows(tmp_path / "late.tsv", rows), tiny_model, settings=settings, arms="shuffled")
    assert model_use(plan_study(study)).cut_share == 1
    assert model_use(plan_study(study.overridden({"long_texts": "windows"}))).cut_share == 0
    train(db, study.overridden({}, {"long_texts": ["head", "windows"]}))
    head, windows = (row["test"] for row in build_table(db, "sweep").rows)
    assert head < 0.55 and windows > 0.9
