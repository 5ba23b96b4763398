"""How scores relate to the truth and the truth to the given labels, estimated from held-out scores and noisy labels.

A tag is truly present with probability p = link(scale × logit + bias), and is given with probability
add + (keep − add) p. The images that score lowest show `add`, and those that score highest show `keep`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

_BINS = 64


@dataclass(frozen=True)
class Rates:
    keep: Tensor  # per tag: the chance that it is given when truly present
    add: Tensor  # and when truly absent

    def posterior(self, probs: Tensor, observed: Tensor) -> Tensor:
        """The chance that each tag is truly present, having seen both the image and its given label."""
        given = observed == 1
        if_present = probs * torch.where(given, self.keep, 1 - self.keep)
        if_absent = (1 - probs) * torch.where(given, self.add, 1 - self.add)
        return torch.where(observed < 0, probs, if_present / (if_present + if_absent).clamp(min=1e-30))


@dataclass(frozen=True)
class NoiseModel:
    scale: Tensor
    bias: Tensor
    rates: Rates

    def probs(self, logits: Tensor) -> Tensor:
        return link(self.scale * logits + self.bias)


def link(scores: Tensor) -> Tensor:
    """A sigmoid with a steeper foot. The plain one is too generous to clear negatives, and so hides wrong tags."""
    log_odds = scores - FOOT * softplus(-FOOT_AT - scores)
    return 1 / (1 + (-log_odds).clamp(max=80).exp())  # ONNX Runtime's sigmoid loses the order of small scores


FOOT, FOOT_AT = 3.0, 4.0
KNOBS = dict(sa=0.15, sb=0.3, sc=0.5, ss=0.15)


def fit_noise_model(logits: Tensor, observed: Tensor, rates: Rates | None = None) -> NoiseModel:
    """The most probable model, with each tag's values shrunk towards those of all tags. `rates` are taken as known."""
    centres, cells, given = _binned(logits.float(), observed)
    frequency = ((given.sum(0) + 1) / (cells.sum(0) + 2)).log()
    commonness = frequency - frequency.mean()
    pivot = (centres * given).sum() / given.sum().clamp(min=1)
    # Shared by all tags: the levels of keep, add, scale and bias, then how add and bias go with a tag's frequency.
    expected = torch.tensor([2.0, -2.0, 0.4, 0.0, 0.0, 0.0], dtype=torch.double)
    leeway = torch.tensor([2.5, 3.0, 0.6, 3.0, 1.0, 0.5], dtype=torch.double)
    shared = torch.zeros_like(expected, requires_grad=True)
    own = torch.zeros(4, logits.shape[1], dtype=torch.double, requires_grad=True)

    def model() -> NoiseModel:
        keep_level, add_level, scale_level, bias_level, add_trend, bias_trend = expected + leeway * shared / 10
        keep = (keep_level + KNOBS["sa"] * own[0]).sigmoid()
        add = keep * (add_level + frequency.mean() + add_trend * commonness + KNOBS["sb"] * own[1]).sigmoid()
        scale = (scale_level + KNOBS["ss"] * own[2]).exp()
        bias = (1 - scale) * pivot + bias_level + bias_trend * commonness + KNOBS["sc"] * own[3]
        return NoiseModel(scale, bias, rates or Rates(keep, add))

    def cost() -> Tensor:
        optimizer.zero_grad()
        fitted = model()
        chance = torch.lerp(fitted.rates.add.double(), fitted.rates.keep.double(), fitted.probs(centres))
        chance = chance.clamp(1e-9, 1 - 1e-9)
        misfit = -(given * chance.log() + (cells - given) * (-chance).log1p()).sum()
        # Heavy tails for the rates let one noisy tag stand out among clean ones.
        priors = 1.5 * (own[:2] ** 2 / 2).log1p().sum() + (own[2:] ** 2).sum() / 2 + ((shared / 10) ** 2).sum() / 2
        total = misfit + priors
        total.backward()
        return total.detach()

    optimizer = torch.optim.LBFGS([shared, own], max_iter=200, history_size=20, line_search_fn="strong_wolfe")
    optimizer.step(cost)
    with torch.no_grad():
        fitted = model()
    keep, add = fitted.rates.keep.float().clamp(max=1 - 1e-4), fitted.rates.add.float().clamp(min=1e-7)
    return NoiseModel(fitted.scale.float(), fitted.bias.float(), Rates(keep, add))


def _binned(logits: Tensor, observed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per bin and tag: the mean logit, the known cells and the given positives. The fit then costs the same at any size."""
    low, high = logits.amin(0), logits.amax(0)
    bins = ((logits - low) / (high - low + 1e-6) * _BINS).long().clamp(0, _BINS - 1)

    def total(values: Tensor) -> Tensor:
        return torch.zeros(_BINS, logits.shape[1]).scatter_add_(0, bins, values.float()).double()

    cells = total(observed >= 0)
    return total(logits * (observed >= 0)) / cells.clamp(min=1), cells, total(observed == 1)
