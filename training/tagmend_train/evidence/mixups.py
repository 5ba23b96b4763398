"""Which tags are given in place of which others.

To a tagger, such a wrong tag looks like one that goes with the other. What gives it away is that it turns up when
the other is missing, and not when the other is there.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr

from tagmend_train.evidence.hierarchy import Floats

_MOST_TAGS = 1000  # the commonest; rarer ones have too few photos to show a mix-up
_FALSE_DISCOVERY_RATE = 0.1


@dataclass(frozen=True)
class Mixups:
    strengths: sparse.csr_array  # [belongs, given]: the chance that the second is given when the first is missing

    def chances(self, missing: Floats) -> Floats:
        """That each tag is given in place of another, from the chance that each is present but not given."""
        return (missing @ self.strengths).clip(max=0.95)


def find_mixups(observed: NDArray[np.int8], present: Floats, chance_given: Floats, counted: Floats) -> Mixups:
    """Regresses each tag's residual, given − P(given), on each other tag's unexpected absence."""
    tags = observed.shape[1]
    common = np.argsort(-(observed == 1).sum(0), kind="stable")[:_MOST_TAGS]
    present, chance_given, counted = present[:, common], chance_given[:, common], counted[:, common]
    residual = ((observed[:, common] == 1) - chance_given) * counted
    missing = -residual * present  # present but not given, less what is expected of that
    # Where the tagger is unsure of the first tag, its absence may mean that the photo shows a look-alike.
    instrument = missing * present
    absent = 1 - present  # a second tag that is there anyway is no mix-up, which tells the direction

    covariance = instrument.T @ (absent * residual)  # [belongs, given]
    np.fill_diagonal(covariance, 0)
    # Half from the model and half as seen, so that a few coincidences are not enough.
    residual_variance = (chance_given * (1 - chance_given) * counted + residual**2) / 2
    z_scores = covariance / np.sqrt((instrument**2).T @ (absent**2 * residual_variance) + 1e-12)
    slopes = _discovered(z_scores) * covariance / ((instrument * missing).T @ absent).clip(min=1)

    belongs, given = np.nonzero(slopes > 0)
    return Mixups(sparse.csr_array((slopes[belongs, given], (common[belongs], common[given])), shape=(tags, tags)))


def _discovered(z_scores: Floats) -> NDArray[np.bool_]:
    """Benjamini and Hochberg's rule: all up to the last p-value that is under rate × rank / tests."""
    p_values = ndtr(-z_scores.astype(float))
    ordered = np.sort(p_values, axis=None)
    passing = ordered[ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, 1 + len(ordered)) / len(ordered)]
    return p_values <= passing.max(initial=-1)
