import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

from framing.engine.metrics import counts, score_counts
from framing.engine.scoring.decisions import decide, gold_matrix, tune_threshold
from tests.engine.results.reference import best_f1, plain_f1


def macro_f1(gold, predicted, absent):
    return score_counts(counts(gold, predicted), "macro_f1", absent)


def test_gold_matrix_ignores_unknown_labels_and_takes_no_rows():
    assert gold_matrix([("b", "z"), None, ("a", "b")], ["a", "b"]).tolist() == [[0, 1], [0, 0], [1, 1]]
    assert gold_matrix([], ["a", "b"]).shape == (0, 2)


def test_a_class_is_the_most_probable_and_a_label_reaches_the_threshold():
    scores = np.array([[0.4, 0.4, 0.2], [0.1, 0.25, 0.65]])
    assert decide(scores, "single-label", None).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert decide(scores, "multi-label", 0.25).tolist() == [[1, 1, 0], [0, 1, 1]]


def test_no_cut_beats_the_tuned_threshold():
    random = np.random.default_rng(0)
    for _ in range(200):
        shape = random.integers(1, 12, 2)
        gold = random.random(shape) < 0.3
        gold[0, 0] = True
        scores = (random.random(shape) * 0.7 + 0.3 * gold).round(random.integers(0, 4)).astype(np.float32)
        predicted = decide(scores, "multi-label", tune_threshold(scores, gold))
        assert plain_f1(gold, predicted) == pytest.approx(best_f1(gold, scores))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_threshold_separates_neighbouring_floats(dtype):
    for low in map(dtype, (0.3, 0.5, 0.7, 0.9)):
        scores, gold = np.array([[low, np.nextafter(low, dtype(1))]]), np.array([[False, True]])
        assert (decide(scores, "multi-label", tune_threshold(scores, gold)) == gold).all()


def test_without_a_true_label_the_threshold_is_a_half():
    assert tune_threshold(np.full((2, 2), 0.1), np.zeros((2, 2), bool)) == 0.5


def test_metrics_are_scikit_learns():
    random = np.random.default_rng(1)
    for _ in range(8):
        gold, predicted = random.random((2, 6, 5)) < 0.15
        micro = f1_score(gold, predicted, average="micro", zero_division=0)
        assert score_counts(counts(gold, predicted), "micro_f1") == pytest.approx(micro)
        assert score_counts(counts(gold, predicted), "accuracy") == pytest.approx(accuracy_score(gold, predicted))
        for absent in (0, 1):
            expected = f1_score(gold, predicted, average="macro", zero_division=absent)
            assert macro_f1(gold, predicted, absent) == pytest.approx(expected)
        true, chosen = random.integers(0, 7, (2, 4))
        one_hot = np.eye(7, dtype=bool)
        assert macro_f1(one_hot[true], one_hot[chosen], None) == pytest.approx(f1_score(true, chosen, average="macro"))


@pytest.mark.filterwarnings("ignore:A single label was found")
@pytest.mark.parametrize("classes", [2, 5])
def test_matthews_correlation_is_scikit_learns(classes):
    random, one_hot, found = np.random.default_rng(classes), np.eye(classes, dtype=bool), []
    for size in (1, 2, 3, 5, 8, 8, 8, 40, 100_000):
        true, chosen = random.integers(0, classes, (2, size))
        found.append(score_counts(counts(one_hot[true], one_hot[chosen]), "mcc", None))
        assert found[-1] == pytest.approx(matthews_corrcoef(true, chosen))
        gold, predicted = random.random((2, size, classes)) < 0.3
        expected = matthews_corrcoef(gold.ravel(), predicted.ravel())
        assert score_counts(counts(gold, predicted), "mcc") == pytest.approx(expected)
    assert min(found) < 0 < max(found)
