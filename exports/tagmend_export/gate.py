"""The test that each variant must pass: from image bytes to scores, against torch."""

from dataclasses import dataclass

import numpy as np

from tagmend.engine import Pixels, Scores
from tagmend.errors import TagmendError
from tagmend.probe import logit_error
from tagmend.tagger import Tagger

BATCH_SIZES = (2, 5)  # beside the single images of `Tagger.score`
BATCH_MATE_TOLERANCE = 1e-3


class GateError(TagmendError):
    """Why a variant may not ship."""


@dataclass(frozen=True)
class Limits:
    photos: int
    max_error: float  # of any one score
    logit_error: float  # the mean
    batch_error: float  # of any one score, between a batch and single images


# Rounding in fp32 and fp16 is alike on every photo, so a few show it. What int8 costs depends on the photo.
# At another place in a batch, sums are added in another order. fp16 can round the two results a whole step apart, so
# its batches differ from single images by as much as either differs from torch.
LIMITS = {
    "fp32": Limits(photos=8, max_error=1e-3, logit_error=1e-3, batch_error=1e-3),
    "fp16": Limits(photos=8, max_error=0.03, logit_error=0.03, batch_error=0.03),
    "int8": Limits(photos=48, max_error=0.5, logit_error=0.25, batch_error=1e-3),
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
        "batch_mate_error": _batch_mate_error(tagger, reference.pixels[0]),
    }
    for name, limit, meaning in [
        ("batch_mate_error", BATCH_MATE_TOLERANCE, "a score changes with its batch-mates by"),
        ("batch_error", limits.batch_error, "a score changes with the size of its batch by"),
        ("logit_error", limits.logit_error, "its logits differ from torch's on average by"),
        ("max_error", limits.max_error, "a score differs from torch's by"),
    ]:
        if not measured[name] <= limit:  # written so that NaN fails
            raise GateError(f"{meaning} {measured[name]:.4g}, over the limit of {limit:g}")
    return measured


def _batch_mate_error(tagger: Tagger, photo: Pixels) -> float:
    """The photo beside itself and beside its negative. In batches of one size, rounding cannot tell the two apart."""
    beside_itself, beside_negative = (tagger.engine.run(np.stack([photo, mate]))[0] for mate in (photo, 255 - photo))
    return float(np.abs(beside_itself - beside_negative).max())
