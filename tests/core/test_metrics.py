import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from tagmend.metrics import evaluate

TAGS = list("abcde")


def case(seed):
    """With tied scores, and a positive in every row and column."""
    rng = np.random.default_rng(seed)
    labels = (rng.random((40, 5)) < 0.3).astype(np.int8)
    labels[np.arange(40), np.arange(40) % 5] = 1
    return (0.3 * labels + 0.7 * rng.random((40, 5))).round(1), labels


@given(st.integers(0, 2**32 - 1))
def test_every_metric_equals_scikit_learns(seed):
    probs, labels = case(seed)
    found, fired = evaluate(probs, labels, 0.5, TAGS), probs >= 0.5
    expected = {
        "mAP": reference.average_precision_score(labels, probs),
        "ranking_AP": reference.label_ranking_average_precision_score(labels, probs),
        "hamming_loss": reference.hamming_loss(labels, fired),
    }
    top_three = (-probs).argsort(1, kind="stable").argsort(1) < 3
    for suffix, predicted in (("", fired), ("_top3", fired & top_three)):
        for prefix, average in (("C", "macro"), ("O", "micro")):
            values = reference.precision_recall_fscore_support(labels, predicted, average=average, zero_division=0)
            expected |= {prefix + name + suffix: value for name, value in zip(("P", "R", "F1"), values, strict=False)}
    expected |= {"macro_F1": expected["CF1"], "micro_F1": expected["OF1"]}
    expected["CF1_harmonic"] = 2 / (1 / expected["CP"] + 1 / expected["CR"])
    assert {name: found[name] / 100 for name in expected} == pytest.approx(expected)
    per_tag = reference.average_precision_score(labels, probs, average=None)
    assert list(found["AP"].values()) == pytest.approx(100 * per_tag)


def test_unknown_labels_count_for_nothing():
    probs, labels = case(0)
    padded = evaluate(np.vstack([probs, np.ones((9, 5))]), np.vstack([labels, np.full((9, 5), -1)]), 0.5, TAGS)
    assert padded == evaluate(probs, labels, 0.5, TAGS)


def test_unknown_labels_take_no_place_in_the_top_three():
    found = evaluate(np.array([[0.9, 0.9, 0.8, 0.7, 0.6]]), np.array([[-1, -1, 1, 1, 1]]), 0.5, TAGS)
    assert (found["OP_top3"], found["OR_top3"], found["CF1_top3"]) == (100, 100, 100)


def test_a_tag_without_positives_is_named_and_left_out_of_the_mean():
    probs, labels = case(0)
    labels[:, 4] = 0
    found = evaluate(probs, labels, 0.5, TAGS)
    assert found["tags_without_positives"] == ["e"]
    assert found["mAP"] == pytest.approx(100 * reference.average_precision_score(labels[:, :4], probs[:, :4]))
