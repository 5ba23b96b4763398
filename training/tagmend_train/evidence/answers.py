"""What a person's answers say about all the other pairs: a logistic regression on top of the rest of the evidence.

    log-odds after = log-odds before + Σ θ[tag] × feature

Pairs may be chosen by their scores and labels without biasing this. They may not be chosen by their answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tagmend_train.evidence.hierarchy import Floats, Posterior, Prediction, Prior, fit_hierarchy

_SLIPS = 0.04  # the share of answers taken to be mistaken, so that a slip on a clear pair does not bend the fit
_SIGNAL = 6  # the prior variance of what a photo's look adds to its log-odds
_LEAST_CURVATURE = 0.05
_MOST_NEIGHBOURS = 1000


class Answers(NamedTuple):
    """One entry per pair that a person decided."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    present: NDArray[np.bool_]
    fair: NDArray[np.bool_]  # the pair was chosen before its answer was known

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, bool))

    def only(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.rows[chosen], self.columns[chosen], self.present[chosen], self.fair[chosen])

    def on_rows(self, rows: NDArray[np.int64]) -> Self:
        """Those on these photos, which are in rising order, numbered as among them."""
        kept = self.only(np.isin(self.rows, rows))
        return kept._replace(rows=np.searchsorted(rows, kept.rows))


class Feature(NamedTuple):
    values: Floats  # [photos, tags], or broadcasts to that
    prior: Prior  # of its weight


@dataclass(frozen=True)
class Recalibration:
    before: Floats  # log-odds, [photos, tags]
    features: Sequence[Feature]
    posterior: Posterior

    def logits(self, rows: NDArray[np.int64] | slice = slice(None), weights: Floats | None = None) -> Floats:
        """With the likeliest weights, or with a draw from their posterior."""
        logits = self.before[rows].copy()
        weights = self.posterior.values if weights is None else weights
        for feature, weight in zip(self.features, weights.T.astype(np.float32), strict=True):
            logits += weight * np.broadcast_to(feature.values, self.before.shape)[rows]
        return logits


def recalibrate(before: Floats, features: Sequence[Feature], answers: Answers) -> Recalibration:
    """With no fair answer, the weights keep their priors, and so change nothing."""
    answers = answers.only(answers.fair)
    rows, outcomes, weights = _by_tag(answers, before.shape[1])
    offset = np.take_along_axis(before, rows, 0)
    design = np.stack([np.take_along_axis(np.broadcast_to(f.values, before.shape), rows, 0) for f in features], axis=2)

    def predict(values: Floats) -> Prediction:
        probs = expit(offset + (design * values).sum(2))
        sure = 1 - 2 * _SLIPS
        return Prediction(_SLIPS + sure * probs, (sure * probs * (1 - probs))[..., None] * design)

    priors = [feature.prior for feature in features]
    return Recalibration(before, features, fit_hierarchy(predict, outcomes, weights, priors, expit(before).sum(0)))


def spread_to_look_alikes(logits: Floats, appearance: Floats, answers: Answers) -> Floats:
    """[photos, tags]: how far the answers on similar photos were from what `logits` expected.

    Kernel ridge regression per tag, on the cosine between the photos' `appearance` [photos, width]. An answered pair
    gets its leave-one-out value, so that `recalibrate` can judge how much this is worth.
    """
    answers, corrections = answers.only(answers.fair), np.zeros_like(logits)
    for tag in np.unique(answers.columns):
        own = answers.only(answers.columns == tag)
        probs = expit(logits[own.rows, tag])
        # The most telling ones, so that the cost is bounded however many photos were verified.
        kept = np.argsort(-np.abs(own.present - probs), kind="stable")[:_MOST_NEIGHBOURS]
        rows, curvature = own.rows[kept], np.maximum(probs * (1 - probs), _LEAST_CURVATURE)[kept]
        residuals = (own.present - probs)[kept] / curvature  # in log-odds, as in a step of Newton's method
        inverse = np.linalg.inv(_SIGNAL * appearance[rows] @ appearance[rows].T + np.diag(1 / curvature))
        weights = inverse @ residuals
        corrections[:, tag] = appearance @ (_SIGNAL * weights @ appearance[rows])
        corrections[rows, tag] = residuals - weights / inverse.diagonal()
    return corrections


def _by_tag(answers: Answers, tags: int) -> tuple[NDArray[np.int64], Floats, Floats]:
    """Rows, outcomes and weights, each [most answers of a tag, tags] and padded with weight 0."""
    order = np.argsort(answers.columns, kind="stable")
    columns = answers.columns[order]
    places = np.arange(len(columns)) - np.searchsorted(columns, columns)
    shape = (places.max(initial=0) + 1, tags)
    rows, outcomes, weights = np.zeros(shape, dtype=np.int64), np.zeros(shape), np.zeros(shape)
    rows[places, columns], outcomes[places, columns] = answers.rows[order], answers.present[order]
    weights[places, columns] = 1
    return rows, outcomes, weights
