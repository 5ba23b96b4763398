"""The test that each variant must pass: from image bytes to scores, against torch."""

from dataclasses import dataclass

import numpy as np

from tagmend.engine import Pixels, Scores
from tagmend.errors import TagmendError
from tagmend.probe import logit_error
from tagmend.tagger import Tagger

BATCH_SIZES = (2, 5)  # beside the single images of `Tagger.score`
BATCH_TOLERANCE = 1e-3


class GateError(TagmendError):
    """Why a variant may not ship."""


@dataclass(frozen=True)
class Limits:
    photos: int
    max_error: float  # of any one score
    logit_error: float  # the mean


# Rounding in fp32 and fp16 is alike on every photo, so a few show it. What int8 costs depends on the photo.
LIMITS = {
    "fp32": Limits(photos=8, max_error=1e-3, logit_error=1e-3),
    "fp16": Limits(photos=8, max_error=0.03, logit_error=0.03),
    "int8": Limits(photos=48, max_error=0.5, logit_error=0.25),
}


@dataclass(frozen=True)
class Reference:
    """Photos, and what torch makes of them."""

    files: list[bytes]
    pixels: Pixels
    scores: Scores


def check_variant(tagger: Tagger, reference: Reference) -> dict[str, float]:
    """The variant's measured errors, or a GateError."""
    limits = LIMITS[tagger.precision]
    outcomes = list(tagger.score(reference.files[: limits.photos]))
    for outcome in outcomes:
        if isinstance(outcome, TagmendError):
            raise GateError(str(outcome))
    scores, expected = np.array(outcomes), reference.scores[: limits.photos]
    batches = [np.arange(size)[::-1] % len(scores) for size in BATCH_SIZES]
    measured = {
        "photos": len(scores),
        "max_error": float(np.abs(scores - expected).max()),
        "logit_error": logit_error(scores, expected),
        "batch_error": max(float(np.abs(tagger.engine.run(reference.pixels[b]) - scores[b]).max()) for b in batches),
    }
    for name, limit, meaning in [
        ("batch_error", BATCH_TOLERANCE, "a score changes with its batch-mates by"),
        ("logit_error", limits.logit_error, "its logits differ from torch's on average by"),
        ("max_error", limits.max_error, "a score differs from torch's by"),
    ]:
        if not measured[name] <= limit:  # written so that NaN fails
            raise GateError(f"{meaning} {measured[name]:.2g}, over the limit of {limit:g}")
    return measured
