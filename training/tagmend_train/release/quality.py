"""How noisy the labels are and how good the model is, estimated without clean labels."""

import math
from typing import Any

from torch import Tensor

from tagmend.metrics import per_tag_average_precision
from tagmend_train.evidence.rates import Rates


def noise_shares(rates: Rates, given_rates: Tensor) -> tuple[dict[str, float], dict[str, Tensor]]:
    """Overall and per tag: the share of true tags that are missing, and of given tags that are wrong."""
    present = 0 * given_rates
    for _ in range(4):  # mix-ups depend on the other tags' true rates, and those on mix-ups
        add = rates.add_at(rates.tags_per_image, rates.mixed_up(present * (1 - rates.keep)))
        present = ((given_rates - add) / (rates.keep - add).clamp(min=1e-3)).clamp(0, 1)
    kept, added = present * rates.keep, (1 - present) * add
    overall = {"missing": _share(present - kept, present), "wrong": _share(added, added + kept)}
    return overall, {"missing": 1 - rates.keep, "wrong": added / (added + kept).clamp(min=1e-12)}


def describe_noise(shares: dict[str, float]) -> str:
    return "about {missing:.0%} of true tags are missing, and {wrong:.0%} of given tags are wrong".format(**shares)


def estimate_quality(probs: Tensor, observed: Tensor, rates: Rates, thresholds: Tensor) -> dict[str, Any]:
    """Precision, recall and F1 in percent on held-out images, against the given labels and the likely truth."""
    known = observed >= 0
    fired = ((probs >= thresholds) & known).float()
    result: dict[str, Any] = {"AP_noisy": _percent(per_tag_average_precision(probs.numpy(), observed.numpy()))}
    for name, present in (("noisy", (observed == 1).float()), ("clean", rates.posterior(probs, observed) * known)):
        hits, given, wanted = (fired * present).sum(0), fired.sum(0), present.sum(0)
        result[name] = {
            "OP": 100 * _share(hits, given),
            "OR": 100 * _share(hits, wanted),
            "OF1": 100 * _share(2 * hits, given + wanted),
            "precision": _percent(hits / given),
            "recall": _percent(hits / wanted),
        }
    return result


def _percent(shares: Any) -> list[float | None]:
    """None where a share is undefined, since JSON has no NaN."""
    return [None if math.isnan(share) else 100 * share for share in shares.tolist()]


def _share(part: Tensor, whole: Tensor) -> float:
    return float(part.sum() / whole.sum().clamp(min=1e-12))
