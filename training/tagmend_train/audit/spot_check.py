"""A model's true precision and recall, from a small stratified sample of reviewed (image, tag) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BANDS = (0.01, 0.1)  # of the score, among the pairs that do not fire
_UNFORESEEN = 0.05  # the share of true tags that the model is taken to know nothing about
_LEAST_PER_STRATUM = 5
_DRAWS = 20_000


@dataclass(frozen=True)
class Stratum:
    fired: bool
    size: int
    expected: float  # the share of its pairs that are truly present, as far as model and labels can tell
    sample: list[tuple[int, int]]  # rows and columns


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def draw_sample(
    probs: NDArray[np.float32],
    thresholds: NDArray[np.floating],
    observed: NDArray[np.int8],
    posterior: NDArray[np.floating],
    size: int,
    seed: int,
) -> list[Stratum]:
    """Strata by score and given label, each sampled in proportion to the doubt that it holds (Neyman allocation)."""
    fired = probs >= thresholds
    bands = np.where(fired, len(_BANDS) + 1 + (probs >= (1 + thresholds) / 2), np.digitize(probs, _BANDS))
    codes = (2 * bands + (observed == 1)).ravel()
    present = [code for code in range(codes.max() + 1) if (codes == code).any()]
    sizes = np.bincount(codes)[present]
    floor = _UNFORESEEN * max(float(posterior.mean()), 1e-6)
    expected = (np.bincount(codes, posterior.ravel())[present] / sizes).clip(floor, 1 - _UNFORESEEN)
    doubt = sizes * np.sqrt(expected * (1 - expected))
    counts = np.zeros_like(sizes)
    for _ in range(min(size, sizes.sum())):
        gain = np.where(counts < _LEAST_PER_STRATUM, doubt.max() / (counts + 1e-3), doubt / (counts + 1))
        counts[np.where(counts < sizes, gain, -1).argmax()] += 1
    rng, strata = np.random.default_rng(seed), []
    for code, pairs, rate, count in zip(present, sizes.tolist(), expected.tolist(), counts, strict=True):
        cells = rng.choice(np.flatnonzero(codes == code), count, replace=False).tolist()
        strata.append(Stratum(code // 2 > len(_BANDS), pairs, rate, [divmod(cell, probs.shape[1]) for cell in cells]))
    return strata


def estimate(strata: Sequence[Stratum], answers: Sequence[Sequence[int]]) -> dict[str, Estimate]:
    """Precision, recall and F1 in percent, with 95% intervals. `answers` holds each stratum's 0s and 1s."""
    rng = np.random.default_rng(0)
    hits, misses = np.zeros(_DRAWS), np.zeros(_DRAWS)
    for stratum, given in zip(strata, answers, strict=True):
        # Jeffreys' half count for the rarer answer, with the expected mean. An even prior would put
        # thousands of imagined tags among the clear negatives.
        weight = 0.5 / min(stratum.expected, 1 - stratum.expected)
        yes, no = given.count(1), given.count(0)
        rate = rng.beta(yes + weight * stratum.expected, no + weight * (1 - stratum.expected), _DRAWS)
        (hits if stratum.fired else misses)[:] += yes + rng.binomial(stratum.size - len(given), rate)
    fired = sum(stratum.size for stratum in strata if stratum.fired)
    shares: dict[str, tuple[ArrayLike, ArrayLike]] = {
        "precision": (hits, fired),
        "recall": (hits, hits + misses),
        "F1": (2 * hits, fired + hits + misses),
    }
    return {
        name: Estimate(*np.percentile(100 * np.divide(part, np.maximum(whole, 1)), [50, 2.5, 97.5]).tolist())
        for name, (part, whole) in shares.items()
    }
