import numpy as np
import pytest
import torch
from torch.nn import functional

from framing.data.sources import load_corpus
from framing.engine.jobs.messages import Reporter
from framing.engine.study.partition import choose_validation
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.models import loading
from framing.engine.training.objectives.classification import cross_entropy, gold_of
from framing.engine.training.objectives.contrastive import ContrastiveObjective
from framing.engine.training.runtime import Runtime


def by_the_formula(units, gold):
    count, terms = len(units), []
    for i in range(count):
        other = (i + count // 2) % count
        weights = [1 if j == other else (gold[i] != gold[j]).sum() for j in range(count)]
        scores = (units @ units[i] / 0.07).exp()
        terms.append(-(scores[other] / sum(weights[j] * scores[j] for j in range(count) if j != i)).log())
    return torch.stack(terms).mean()


@pytest.mark.parametrize("piece_tokens", [30, 2000])
def test_micro_batches_give_the_batchs_loss_and_gradient_with_dropout_on(piece_tokens, tiny_model, multi_label_file):
    corpus, step = load_corpus(multi_label_file), Step("fine-tune", ("en",))
    settings = make_settings({"contrastive_weight": 0.5, "piece_tokens": piece_tokens})
    data = StageData(Rows(corpus, Supplement(), settings), choose_validation(corpus, settings, 0), 0)
    runtime, rows = Runtime(torch.device("cpu"), settings, Reporter(id)), np.array(data.training_rows(step))
    classifier = loading.build_classifier(
        tiny_model, {}, corpus, [t.content for t in data.rows.texts], settings, runtime
    )
    classifier.load(None, 0, rows)
    gold = gold_of(data.rows, rows)
    objective = ContrastiveObjective(classifier, cross_entropy(gold, corpus.task), data, step, settings, runtime)
    torch.manual_seed(0)
    total = 0
    for term in objective.losses(np.arange(8)):
        term.backward()
        total += term.item()

    torch.manual_seed(0)
    seed, outputs = int(torch.randint(1 << 62, ())), ([], [])
    pieces = list(classifier.micro_batches(rows[:8], piece_tokens))
    for number in range(2 * len(pieces)):  # the same masks, in one graph
        runtime.seed(seed + number)
        outputs[number % 2].append(classifier.outputs(rows[pieces[number // 2]]))
    logits, vectors = (torch.cat(part) for part in zip(*outputs[0], *outputs[1], strict=True))
    labels, units = gold[np.tile(np.concatenate(pieces), 2)], vectors @ objective.parameters["projection"].T
    loss = functional.binary_cross_entropy_with_logits(logits, labels)
    loss = loss + 0.5 * by_the_formula(units / units.norm(dim=1, keepdim=True), labels)
    parameters = list(objective.parameters.values())
    assert total == pytest.approx(loss.item(), abs=1e-4)
    for parameter, expected in zip(parameters, torch.autograd.grad(loss, parameters, allow_unused=True), strict=True):
        if expected is not None:
            torch.testing.assert_close(parameter.grad, expected, atol=1e-4, rtol=1e-3)
