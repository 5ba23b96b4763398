"""A photo with no tag may show none of the tags, or nobody may have looked at it."""

import numpy as np
from numpy.typing import NDArray

from tagmend_train.evidence.hierarchy import Floats

_SHARES_TRIED = 20
_MOST_PHOTOS = 20_000
_EVIDENCE_OF_SKIPPING = 7  # in nats
_SURE = 0.8


def chance_skipped(observed: NDArray[np.int8], chance_given: Floats) -> Floats:
    """Per photo, the probability that nobody looked at it. `chance_given` [photos, tags] is over all photos.

    If a share s was skipped, a tag is given on the others with g / (1 − s), so that
    P(no tag) = s + (1 − s) Π (1 − g / (1 − s)). The likeliest s is taken, if the evidence for it is clear.
    """
    untagged = ~(observed == 1).any(1)
    chance_given = chance_given * (observed >= 0)
    sample = slice(None, None, 1 + len(observed) // _MOST_PHOTOS)

    def chance_empty(share: float, rows: slice) -> Floats:
        """That a photo which was looked at got no tag."""
        return np.exp(np.log1p(-(chance_given[rows] / (1 - share)).clip(max=0.99)).sum(1))

    def log_likelihood(share: float) -> float:
        no_tag = share + (1 - share) * chance_empty(share, sample)
        return float(np.log(np.where(untagged[sample], no_tag, 1 - no_tag) + 1e-12).sum())

    if untagged.all() or not _scores_are_sure(observed[~untagged], chance_given[~untagged]):
        return np.zeros(len(observed), dtype=np.float32)
    share = max(np.linspace(0, untagged.mean(), _SHARES_TRIED).tolist(), key=log_likelihood)
    share *= log_likelihood(share) > log_likelihood(0) + _EVIDENCE_OF_SKIPPING
    return (untagged * share / (share + (1 - share) * chance_empty(share, slice(None)) + 1e-30)).astype(np.float32)


def _scores_are_sure(observed: NDArray[np.int8], chance_given: Floats) -> bool:
    """Whether the surest fifth of the tagged photos mostly have their likeliest tag.

    Weak scores cannot tell skipped photos from tags that go together, as diseases do, and leave many photos empty.
    """
    surest = np.argsort(-chance_given.max(1))[: 1 + len(observed) // 5]
    return bool((observed[surest, chance_given[surest].argmax(1)] == 1).mean() >= _SURE)
