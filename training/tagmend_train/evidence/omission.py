"""Tags that people leave out because the thing is small or taken for granted.

A tagger learns that habit, so its scores agree with the labels, and the noise model finds them clean. Only the names
can show the loss. Where they do, a label is read as a casual one: a given tag counts for little, a missing one too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tagmend_train.evidence.hierarchy import Floats
from tagmend_train.evidence.noise_model import Explanation


class CasualWeights(NamedTuple):
    """A logistic regression of the truth, for labels as people give them in passing."""

    name_logit: float
    learnt_logit: float  # the noise model's
    given: float
    intercept: float


# Fitted to true training labels by benchmarks/constants.py. `given` is doubled: to remove a right tag is the
# worse mistake.
CASUAL_WEIGHTS = CasualWeights(name_logit=0.58, learnt_logit=0.68, given=1.6, intercept=1.3)

# Each sign of omission counts for nothing at its first value, and in full from its second.
_SURPLUS = (1.5, 1.9)
_PRECISION = (0.92, 0.85)


def casual_features(observed: NDArray[np.int8], explained: Explanation, names: Floats, trust: Floats) -> list[Floats]:
    """The learnt logit stands in for a name that is not trusted, and the prior for a label that is not counted."""
    given = (observed == 1) + (1 - explained.counted) * explained.prior
    stand_in = explained.logits / 2
    return [stand_in + trust * (names - stand_in), explained.logits, given, np.ones(1, dtype=np.float32)]


def casual_logits(observed: NDArray[np.int8], explained: Explanation, names: Floats, trust: Floats) -> Floats:
    features = casual_features(observed, explained, names, trust)
    return np.sum(np.broadcast_arrays(*map(np.multiply, CASUAL_WEIGHTS, features)), axis=0)


def casualness(observed: NDArray[np.int8], explained: Explanation, names: Floats, trust: Floats) -> float:
    """From 0 for thorough labels, however noisy, to 1 for casual ones. It takes two signs, over the trusted names.

    The names must find far more tags than the labels account for. Names that fire too easily do that as well, so the
    labels must also be hard to reproduce: where a tagger gets them nearly right, they show what the user means.
    """
    labelled = (observed == 1).any(0)
    tags = np.flatnonzero((trust > 0.5) & labelled)
    if 2 * len(tags) <= labelled.sum():  # among codes, a few fit by chance
        return 0
    prior = explained.prior[:, tags]
    by_name, by_labels = expit(names[:, tags]).sum(0) + 1e-6, prior.sum(0) + 1e-6
    surplus = np.exp(np.average(np.log(by_name / by_labels), weights=np.sqrt(by_name * by_labels)))

    # R-precision: how many of each tag's first n photos carry it, with n as the labels have it and noise allowed for.
    places = np.ceil(by_labels).astype(int).clip(1, len(observed))
    first = prior >= np.sort(prior, axis=0)[-places, np.arange(len(tags))]
    at_best = (first * explained.counted[:, tags] * explained.model.keep[tags]).sum()
    precision = (first & (observed[:, tags] == 1)).sum() / (at_best + 1e-6)
    return _ramp(surplus, *_SURPLUS) * _ramp(precision, *_PRECISION)


def _ramp(value: float, start: float, end: float) -> float:
    return float(np.clip((value - start) / (end - start), 0, 1))
