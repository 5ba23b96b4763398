"""Fitting a few parameters per tag, each shrunk towards what all tags share: a hierarchical model.

    θ[tag] = shared + trend × log frequency[tag] + own[tag]        shared, trend ~ Normal        own ~ Student's t

A rare tag follows the others, a common one speaks for itself, and the heavy tails let one odd tag stand apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

_DEGREES_OF_FREEDOM = 4
_MOST_STEPS, _TOLERANCE = 40, 0.01
_LONGEST_STEP = 1.0
_MOST_CELLS = 800  # per tag
_TAGS_BEHIND_A_PRIOR = 4  # a prior spread counts as much as this many tags


class Prior(NamedTuple):
    """Of one parameter."""

    mean: float
    shared_deviation: float  # how far the value that all tags share may be from the mean
    tag_deviation: float  # how far a tag may be from that; the data revises this
    trend_deviation: float = 1e-3  # how far the value may go with a tag's log frequency


class Prediction(NamedTuple):
    """What a model says of some yes-or-no outcomes, each [cells, tags]."""

    chance: Floats  # of a yes
    gradient: Floats  # of the chance by each parameter, [cells, tags, parameters]


@dataclass(frozen=True)
class Posterior:
    """The mode, and Laplace's approximation around it."""

    values: Floats  # [tags, parameters]
    covariance: Floats  # [tags, parameters, parameters], given the shared values
    loadings: Floats  # [tags, parameters, n]: how n standard normal errors of the shared values move each tag

    def draw(self, random: np.random.Generator) -> Floats:
        own = np.linalg.cholesky(self.covariance) @ random.standard_normal((*self.values.shape, 1))
        return self.values + own[..., 0] + self.loadings @ random.standard_normal(self.loadings.shape[2])


def sample_cells(importance: Floats) -> tuple[NDArray[np.int64], Floats]:
    """Rows for each tag, and weights that make sums over them unbiased: priority sampling (Duffield et al., 2007).

    A fit then costs the same at any size, and still sees all that speaks for a rare tag.
    """
    if len(importance) <= _MOST_CELLS:
        return np.indices(importance.shape)[0], np.ones(importance.shape)
    importance = importance + 1e-9
    priority = importance / (1 - np.random.default_rng(0).random(importance.shape, dtype=np.float32))
    order = np.argpartition(-priority, _MOST_CELLS, axis=0)
    rows, cutoff = order[:_MOST_CELLS], np.take_along_axis(priority, order[_MOST_CELLS][None], 0)
    return rows, np.maximum(1, cutoff / np.take_along_axis(importance, rows, 0)).astype(float)


def fit_hierarchy(
    model: Callable[[Floats], Prediction],
    outcomes: Floats,
    weights: Floats,
    priors: Sequence[Prior],
    positives: Floats,
) -> Posterior:
    """Fisher scoring on the weighted Bernoulli likelihood of `outcomes` [cells, tags], which may be fractions.

    `model` maps each tag's parameters to its prediction. `positives` [tags] says how frequent each tag is.
    """
    tags, size = outcomes.shape[1], len(priors)
    mean, shared_deviation, prior_deviation, trend_deviation = np.array(priors).T
    frequency = np.log1p(positives) - np.log1p(positives).mean()
    # [tags, parameters, shared]: the shared values are kept in units of their prior deviations.
    design = np.concatenate(
        [np.tile(np.diag(shared_deviation), (tags, 1, 1)), np.diag(trend_deviation) * frequency[:, None, None]],
        axis=2,
    )
    shared, own, variance = np.zeros(design.shape[2]), np.zeros((tags, size)), prior_deviation**2

    def log_posterior(cells: Prediction, shared: Floats, own: Floats, precision: Floats) -> float:
        return log_likelihood(cells.chance, outcomes, weights) - float((precision * own**2).sum() + shared @ shared) / 2

    def predict(shared: Floats, own: Floats) -> Prediction:
        chance, gradient = model(mean + design @ shared + own)
        return Prediction(chance.clip(1e-9, 1 - 1e-9), gradient)

    cells = predict(shared, own)
    for _ in range(_MOST_STEPS):
        # Student's t is a normal whose precision falls for a tag that is far out.
        tail_weight = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + own**2 / variance)
        precision = tail_weight / variance
        score, information = _score_and_information(cells, outcomes, weights)

        # Newton's step. Tags meet only in the shared values, so those are solved first (a Schur complement).
        covariance = np.linalg.inv(information + precision[:, :, None] * np.eye(size))
        own_step = (covariance @ (score - precision * own)[..., None])[..., 0]
        follows = covariance @ (precision[:, :, None] * design)  # how a tag's values go with the shared ones
        shared_precision = np.eye(len(shared)) + np.einsum("tps,tpr->sr", design, information @ follows)
        pull = np.einsum("tps,tp->s", design, precision * (own + own_step)) - shared
        shared_step = np.linalg.solve(shared_precision, pull)
        own_step += (follows - design) @ shared_step

        own_step /= np.maximum(1, np.abs(own_step).max(1, keepdims=True) / _LONGEST_STEP)
        longest = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(design @ shared_step).max())
        before = log_posterior(cells, shared, own, precision)
        for length in longest * 0.5 ** np.arange(6):
            trial = shared + length * shared_step, own + length * own_step
            cells = predict(*trial)
            if log_posterior(cells, *trial, precision) >= before:
                break
        shared, own = trial

        # Empirical Bayes (MacKay's rule): variance = Σ own² / the number of tags that the data pins down.
        pinned = (1 - precision * np.diagonal(covariance, axis1=1, axis2=2)).sum(0)
        squares = (tail_weight * own**2).sum(0) + _TAGS_BEHIND_A_PRIOR * prior_deviation**2
        variance = squares / (pinned + _TAGS_BEHIND_A_PRIOR)
        if length * np.abs(design @ shared_step + own_step).max() < _TOLERANCE:
            break
    loadings = follows @ np.linalg.cholesky(np.linalg.inv(shared_precision))
    return Posterior(mean + design @ shared + own, covariance, loadings)


def log_likelihood(chance: Floats, outcomes: NDArray[Any], weights: Floats) -> float:
    return float((weights * (outcomes * np.log(chance) + (1 - outcomes) * np.log1p(-chance))).sum(dtype=float))


def _score_and_information(cells: Prediction, outcomes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Per tag, Σ w (y − c) ∇c / v and Σ w ∇c ∇cᵀ / v, with the variance v = c (1 − c)."""
    gradient = cells.gradient.transpose(1, 2, 0)
    scaled = gradient * (weights / (cells.chance * (1 - cells.chance))).T[:, None]
    return (scaled @ (outcomes - cells.chance).T[..., None])[..., 0], scaled @ gradient.transpose(0, 2, 1)
