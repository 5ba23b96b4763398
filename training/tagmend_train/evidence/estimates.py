"""Statements about the truth, each with an interval. Without a person's answers there are none.

Each is computed for many draws of the truth: the weights from their posterior, and the photos by a bootstrap.
No answer is scored itself, since a model may have trained on it.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tagmend_train.evidence.hierarchy import Floats
from tagmend_train.evidence.weighing import Evidence

FEWEST_ANSWERS = 100
FEWEST_ANSWERS_OF_A_TAG = 5
_DRAWS = 400
_MOST_PAIRS = 400_000
_PERCENTILES = (50, 2.5, 97.5)
_MODEL_ERROR = 0.01  # added on both sides, for what the regression's form cannot express
_UNSEEN_SKILL = 0.04  # added above a recall: a model finds some true tags that the evidence is unsure of


class Interval(TypedDict):
    value: float
    low: float
    high: float


class Estimate(NamedTuple):
    """Of one share. None stands where too little is known."""

    overall: Interval | None
    per_tag: list[Interval | None]


def fair_answers_per_tag(evidence: Evidence) -> NDArray[np.int64]:
    return np.bincount(evidence.answers.columns[evidence.answers.fair], minlength=evidence.probs.shape[1])


def estimate_label_errors(evidence: Evidence) -> dict[str, Estimate]:
    """`missing`: the share of true tags that were not given. `wrong`: the share of given tags that are not true."""
    rows = _some(evidence, len(evidence.probs))
    given = evidence.observed[rows] == 1
    counts = _Counts.of(evidence, rows, given)
    return {
        "missing": _estimate(evidence, counts.true - counts.both, counts.true),
        "wrong": _estimate(evidence, counts.marked - counts.both, counts.marked),
    }


def estimate_quality(evidence: Evidence, rows: NDArray[np.int64], fired: NDArray[np.bool_]) -> dict[str, Estimate]:
    """`precision`, `recall` and `F1` of a model that did not train on these photos, and gave them `fired`."""
    chosen = _some(evidence, len(rows))
    counts = _Counts.of(evidence, rows[chosen], fired[chosen])
    return {
        "precision": _estimate(evidence, counts.both, counts.marked),
        "recall": _estimate(evidence, counts.both, counts.true, _UNSEEN_SKILL),
        "F1": _estimate(evidence, 2 * counts.both, counts.marked + counts.true, _UNSEEN_SKILL / 2),
    }


class _Counts(NamedTuple):
    """Each [draws, tags]."""

    true: Floats
    marked: Floats
    both: Floats

    @classmethod
    def of(cls, evidence: Evidence, rows: NDArray[np.int64], marked: NDArray[np.bool_]) -> "_Counts":
        def draws() -> Iterator[list[Floats]]:
            random, model = np.random.default_rng(0), evidence.recalibration
            for _ in range(_DRAWS if evidence.answers.fair.sum() >= FEWEST_ANSWERS else 1):
                true = expit(model.logits(rows, model.posterior.draw(random)))
                weights = random.standard_exponential(len(rows), np.float32)  # the Bayesian bootstrap: other photos
                yield [weights @ pairs for pairs in (true, marked, true * marked)]

        return cls(*np.array(list(draws())).transpose(1, 0, 2))


def _some(evidence: Evidence, photos: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).permutation(photos)[: max(500, _MOST_PAIRS // evidence.probs.shape[1])])


def _estimate(evidence: Evidence, part: Floats, whole: Floats, headroom: float = 0) -> Estimate:
    answers = fair_answers_per_tag(evidence)
    if answers.sum() < FEWEST_ANSWERS:
        return Estimate(None, [None] * len(answers))
    # For one tag, Jeffreys' half counts keep a few photos that all agree from giving a narrow interval.
    yes, no = np.random.default_rng(0).standard_gamma(0.5, (2, *part.shape))
    known = (answers >= FEWEST_ANSWERS_OF_A_TAG) & (np.median(whole, axis=0) > 0)
    shares = ((part + yes) / (whole + yes + no)).T
    per_tag = [_interval(draws, headroom) if is_known else None for draws, is_known in zip(shares, known, strict=True)]
    return Estimate(_interval(part.sum(1) / whole.sum(1), headroom) if whole.sum(1).all() else None, per_tag)


def _interval(shares: Floats, headroom: float) -> Interval:
    value, low, high = np.percentile(shares, _PERCENTILES).tolist()
    return Interval(
        value=round(value, 3),
        low=round(max(0, low - _MODEL_ERROR), 3),
        high=round(min(1, high + _MODEL_ERROR + headroom), 3),
    )
