"""What the name scores say with no label at all, and how far the user's labels bear each name out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logsumexp

from tagmend_train.evidence.hierarchy import Floats

_TEMPERATURE = 2
_SHARE_OF_THE_BEST, _GAIN_BY_CHANCE = 0.55, 2


class NameWeights(NamedTuple):
    """A logistic regression of the truth on `name_features`."""

    score: float
    typical_positive: float
    soft_mean: float
    best_on_photo: float
    intercept: float


# Fitted to true training labels by benchmarks/constants.py.
NAME_WEIGHTS = NameWeights(score=0.84, typical_positive=-0.71, soft_mean=0.83, best_on_photo=-0.13, intercept=-0.78)


def name_features(scores: Floats) -> list[Floats]:
    """Names differ in how high they score at all, so each is set against its own tag's scores."""
    tilt = np.exp((scores - scores.max(0)) / _TEMPERATURE)
    typical_positive = (tilt * scores).sum(0) / tilt.sum(0)
    soft_mean = scores.max(0) + _TEMPERATURE * np.log(tilt.mean(0))  # it rises with the tag's frequency
    return [scores, typical_positive, soft_mean, scores.max(1, keepdims=True), np.ones(1, dtype=np.float32)]


def name_logits(scores: Floats) -> Floats:
    """The log-odds that each tag is present, from its name alone."""
    return np.sum(np.broadcast_arrays(*map(np.multiply, NAME_WEIGHTS, name_features(scores))), axis=0)


def name_trust(observed: NDArray[np.int8], logits: Floats) -> Floats:
    """Per tag, the probability that its name means it. `logits` are those of the tags' names, then of other words.

    A word's gain is the log-likelihood ratio of "some share of the given tags falls where the word points" to "they
    fall anywhere". Things go together, so a wrong name often gains too, but far less than the best word does.
    How many names are right is learnt as well, and decides for a tag with few labels.
    """
    pointed = expit(logits)
    pointed /= pointed.mean(0) + 1e-12
    given, shares = sparse.csr_array(observed.T == 1, dtype=np.float32), np.linspace(0.1, 0.9, 5).tolist()
    gains = logsumexp([given @ np.log(1 - share + share * pointed) for share in shares], axis=0) - np.log(len(shares))
    log_odds = gains.diagonal() - _SHARE_OF_THE_BEST * (gains.max(1) - _GAIN_BY_CHANCE).clip(min=0)
    right = 0.5
    for _ in range(50):  # expectation-maximisation, with one more name taken as right
        trust = expit(log_odds + np.log(right / (1 - right + 1e-6)))
        right = (trust.sum() + 1) / (len(trust) + 1)
    return trust.astype(np.float32)
