"""Pairs of tags that get confused: one is given where the other belongs, more often than by chance."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import gammainc

from tagmend_train.audit.ranking import Issues

_FALSE_ALARMS = 0.05  # expected over all pairs
_LEAST_IMAGES, _LEAST_LIFT = 3, 2


@dataclass(frozen=True)
class Confusion:
    belongs: int
    given: int
    images: float  # expected, since each issue counts by its score
    lift: float


def find_confusions(issues: Issues, images: int, tags: int) -> list[Confusion]:
    """Commonest first."""

    def chances(part: Issues) -> sparse.csr_array:
        return sparse.csr_array((part.score.astype(float), (part.rows, part.columns)), shape=(images, tags))

    together = (chances(issues[issues.given == 0]).T @ chances(issues[issues.given == 1])).tocoo()
    counts, total = together.data, max(together.sum(), 1e-9)
    by_chance = together.sum(1)[together.row] * together.sum(0)[together.col] / total
    # With few tags one confusion is most of its row and column, and would hide in its own expectation.
    rest = np.maximum(total - together.sum(1)[together.row] - together.sum(0)[together.col] + counts, 1)
    apart = (together.sum(1)[together.row] - counts + 0.5) * (together.sum(0)[together.col] - counts + 0.5) / rest
    expected = np.minimum(by_chance, apart)
    unlikely = gammainc(counts, expected) * tags**2 < _FALSE_ALARMS  # the Poisson tail, for a fractional count
    found = np.flatnonzero(unlikely & (counts >= np.maximum(_LEAST_IMAGES, _LEAST_LIFT * expected)))
    return [
        Confusion(int(together.row[i]), int(together.col[i]), float(counts[i]), float(counts[i] / expected[i]))
        for i in found[np.argsort(-counts[found], kind="stable")]
    ]
