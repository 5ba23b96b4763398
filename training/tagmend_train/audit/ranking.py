"""Which labels are probably wrong: pure functions of labels and out-of-sample probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from tagmend.errors import TagmendError
from tagmend_train.evidence.noise_model import fit_noise_model

LEAST_SCORE = 0.02


@dataclass(frozen=True)
class Issues:
    """One entry per suspect (image, tag) pair."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    given: NDArray[np.int8]
    score: NDArray[np.float32]  # the probability that the given label is wrong

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    @classmethod
    def ranked(cls, parts: Sequence[Self]) -> Self:
        """All of them, most suspect first."""
        joined = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        return joined[np.argsort(-joined.score, kind="stable")]


def rank_issues(observed: ArrayLike, probs: ArrayLike, least_score: float = LEAST_SCORE) -> Issues:
    """The pairs with at least this chance of being wrong, most suspect first.

    `observed` [images, tags] holds the given labels: 1, 0, or -1 for unknown. `probs` holds scores from 0 to 1 by a
    model that did not train on that image, as from cross-validation. They need not be calibrated.
    """
    observed, probs = np.asarray(observed), np.asarray(probs, dtype=np.float64)
    if observed.ndim != 2 or observed.shape != probs.shape or not observed.size:
        raise TagmendError(f"Labels and scores must both be [images, tags], not {observed.shape} and {probs.shape}.")
    if not np.isin(observed, (1, 0, -1)).all():
        raise TagmendError("Each label must be 1, 0, or -1 for unknown.")
    if not ((probs >= 0) & (probs <= 1)).all():
        raise TagmendError("Each score must be from 0 to 1. Apply a sigmoid to logits.")
    labels, logits = torch.tensor(observed.astype(np.int8)), torch.tensor(probs).logit(1e-9).float()
    model = fit_noise_model(logits, labels)
    chances = wrong_chances(model.rates.posterior(model.probs(logits), labels).numpy(), labels.numpy())
    return Issues.ranked([issues_among(chances, labels.numpy(), least_score)])


def wrong_chances(posterior: NDArray[np.float32], observed: NDArray[np.int8]) -> NDArray[np.float32]:
    return np.where(observed < 0, 0, np.abs(observed - posterior))


def issues_among(
    chances: NDArray[np.float32], observed: NDArray[np.int8], least_score: float, first_row: int = 0
) -> Issues:
    rows, columns = np.nonzero((chances >= least_score) & (observed >= 0))
    return Issues(first_row + rows, columns, observed[rows, columns], chances[rows, columns])
