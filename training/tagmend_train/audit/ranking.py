"""Which labels are probably wrong: pure functions of labels and out-of-sample probabilities."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from tagmend.errors import TagmendError
from tagmend_train.evidence.noise_model import Source, explain_labels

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
    labels, logits = observed.astype(np.int8), logit(probs.clip(1e-9, 1 - 1e-9)).astype(np.float32)
    return issues_among(expit(explain_labels(labels, [Source(logits)]).posterior_logits), labels, least_score)


def issues_among(
    present: NDArray[np.floating], observed: NDArray[np.int8], least_score: float, at_least: int = 0
) -> Issues:
    """From each pair's probability of being present. The `at_least` best suspects are listed whatever their score."""
    scores = np.where(observed < 0, -1, np.abs(observed - present)).astype(np.float32).ravel()
    count = min(max(at_least, int((scores >= least_score).sum())), int((scores >= 0).sum()))
    cells = np.sort(np.argpartition(-scores, count - 1)[:count])
    cells = cells[np.argsort(-scores[cells], kind="stable")]
    rows, columns = np.divmod(cells, observed.shape[1])
    return Issues(rows, columns, observed[rows, columns], scores[cells])
