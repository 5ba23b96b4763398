"""Corrupting labels on purpose, for experiments and the demo. Unknown cells are never touched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.table import ABSENT, PRESENT, Labels

Generator = np.random.Generator


def swap(truth: Labels, rng: Generator, rate: float) -> Labels:
    """Each positive moves, with this probability, to a uniformly drawn tag that the image lacks."""
    return _move(truth, rng, np.full(truth.shape[1], rate), np.ones((truth.shape[1],) * 2))


def frequent(truth: Labels, rng: Generator, rate: float) -> Labels:
    """As `swap`, but common tags are drawn more often."""
    counts = (truth == PRESENT).sum(0)
    return _move(truth, rng, np.full(len(counts), rate), np.tile(counts, (len(counts), 1)))


def confuse(truth: Labels, rng: Generator, rate: float) -> Labels:
    """As `swap`, but to one of the three tags that appear in the most similar company."""
    present = (truth == PRESENT).astype(np.float32)
    company = np.sqrt(present.T @ present / np.maximum(present.sum(0), 1))
    company /= np.maximum(np.linalg.norm(company, axis=1, keepdims=True), 1e-9)
    similarity = company @ company.T
    np.fill_diagonal(similarity, -1)
    weights = np.zeros_like(similarity)
    np.put_along_axis(weights, np.argsort(-similarity, axis=1, kind="stable")[:, :3], 1, axis=1)
    return _move(truth, rng, np.full(truth.shape[1], rate), weights)


def uneven(truth: Labels, rng: Generator, rate: float) -> Labels:
    """As `swap`, with each tag's own rate drawn uniformly around this mean."""
    spread = min(rate, 1 - rate)
    tags: int = truth.shape[1]
    return _move(truth, rng, rng.uniform(rate - spread, rate + spread, tags), np.ones((tags, tags)))


def missing(truth: Labels, rng: Generator, rate: float) -> Labels:
    """This share of the positives is dropped."""
    return flip(truth, rng, 0, rate)


def flip(truth: Labels, rng: Generator, add: float, drop: float) -> Labels:
    """Adds `add` × (number of positives) false positives, and drops a share `drop` of the positives."""
    observed = truth.copy()
    positives, negatives = np.flatnonzero(truth == PRESENT), np.flatnonzero(truth == ABSENT)
    observed.flat[rng.choice(positives, round(drop * len(positives)), replace=False)] = ABSENT
    observed.flat[rng.choice(negatives, min(round(add * len(positives)), len(negatives)), replace=False)] = PRESENT
    return observed


def single(truth: Labels, rng: Generator, rate: float) -> Labels:
    """Only the second most common tag is noisy: this share of its positives moves to other images."""
    tag = np.argsort((truth == PRESENT).sum(0), kind="stable")[-2:][0]
    observed = truth.copy()
    observed[:, [tag]] = flip(truth[:, [tag]], rng, rate, rate)
    return observed


def _move(truth: Labels, rng: Generator, rates: NDArray[np.floating], weights: NDArray[np.floating]) -> Labels:
    """Moves positives of tag i, at rates[i], to a tag j drawn in proportion to weights[i, j]."""
    observed = truth.copy()
    rows, tags = np.nonzero(truth == PRESENT)
    chosen = rng.random(len(rows)) < rates[tags]
    for row, tag in zip(rows[chosen], tags[chosen], strict=True):
        free = np.cumsum(weights[tag] * ((truth[row] == ABSENT) & (observed[row] == ABSENT)))
        if free[-1] > 0:
            observed[row, tag] = ABSENT
            observed[row, np.searchsorted(free, rng.random() * free[-1], side="right")] = PRESENT
    return observed


# Each kind with the largest value of each of its numbers.
KINDS: dict[str, tuple[Callable[..., Labels], tuple[float, ...]]] = {
    "swap": (swap, (1,)),
    "flip": (flip, (100, 1)),
    "missing": (missing, (1,)),
    "frequent": (frequent, (1,)),
    "confuse": (confuse, (1,)),
    "uneven": (uneven, (1,)),
    "single": (single, (1,)),
}


@dataclass(frozen=True)
class Corruption:
    kind: str
    rates: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, numbers = text.strip().lower().partition(":")
        try:
            rates = tuple(float(number) for number in numbers.split(","))
            if all(0 <= rate <= limit for rate, limit in zip(rates, KINDS[kind][1], strict=True)):
                return cls(kind, rates)
        except (KeyError, ValueError):
            pass
        raise TagmendError(
            f"Cannot read the noise {text!r}. Write a kind ({', '.join(KINDS)}) and a rate from 0 to 1, "
            "as in swap:0.3; flip takes two, as in flip:0.2,0.3."
        )

    def apply(self, truth: Labels, seed: int) -> Labels:
        return KINDS[self.kind][0](truth, np.random.default_rng(seed), *self.rates)
