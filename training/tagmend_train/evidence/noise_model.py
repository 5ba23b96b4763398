"""How scores relate to the truth and the truth to the given labels, estimated from held-out scores and noisy labels.

A tag is truly present with probability p = link(scale × logit + bias), and is given with probability
add + (keep − add) p. The images that score lowest show `add`, and those that score highest show `keep`.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import softplus

from tagmend_train.evidence.mixups import find_mixups
from tagmend_train.evidence.rates import Rates

_LOGIT_BINS = 32
# What all tags share, each with its prior's mean and spread. A trend says how a value goes with a tag's frequency.
_SHARED_PRIORS = {
    "keep": (2.0, 2.5),
    "add": (-2.0, 3.0),
    "scale": (0.4, 0.6),
    "bias": (0.0, 3.0),
    "add trend": (0.0, 1.0),
    "bias trend": (0.0, 0.5),
    "crowding": (0.0, 1.5),
}
# How far a tag's own keep, add, scale and bias stray from those: under even noise, under noise that differs by tag,
# and for an odd tag, such as the one noisy one.
_EVEN, _UNEVEN, _ODD = (0.15, 0.3, 0.15, 0.5), (0.8, 0.3, 0.15, 0.5), (1.5, 1.5, 0.6, 3.0)
_EVIDENCE = 7  # in nats, for uneven noise or for an odd tag


@dataclass(frozen=True)
class NoiseModel:
    scale: Tensor
    bias: Tensor
    rates: Rates

    def probs(self, logits: Tensor, tags: Any = slice(None)) -> Tensor:
        """`tags` says which tags the logits are for, if not all."""
        return link(self.scale[tags] * logits + self.bias[tags])

    def with_mixups(self, sources: Tensor, strengths: Tensor) -> Self:
        return replace(self, rates=replace(self.rates, sources=sources, strengths=strengths))


def link(scores: Tensor) -> Tensor:
    """A sigmoid with a steeper foot. The plain one is too generous to clear negatives, and so hides wrong tags."""
    log_odds = scores - 3 * softplus(-4 - scores)
    return 1 / (1 + (-log_odds).clamp(max=80).exp())  # ONNX Runtime's sigmoid loses the order of small scores


@torch.enable_grad()
def fit_noise_model(logits: Tensor, observed: Tensor, rates: Rates | None = None) -> NoiseModel:
    """The most probable model, with each tag's values shrunk towards those of all tags. `rates` are taken as known."""
    logits = logits.float()
    plain_bins = _Bins.of(logits, observed, torch.ones(len(logits)), 0 * logits)
    fit = _Fit(plain_bins, rates and Rates(rates.keep, rates.add))
    fit.descend(30)
    rough = fit.result()
    probs, known = rough.probs(logits), rates
    if known is None:
        sources, strengths = find_mixups(probs, observed, rough.rates)
        known = replace(rough.rates, sources=sources, strengths=strengths)
    missing = probs * (1 - known.keep)
    bins = _Bins.of(logits, observed, probs.sum(1), known.mixed_up(missing))
    fit = _Fit(bins, rates)
    fit.descend(80)
    if rates is not None:
        return fit.result().with_mixups(rates.sources, rates.strengths)

    uneven = _Fit(bins, None, _UNEVEN)
    uneven.descend(80)
    fit = uneven if uneven.surprise() + _EVIDENCE < fit.surprise() else fit
    fit.find_odd_tags()
    model = fit.result()
    # The fit allowed for as many mix-ups as the rough rates gave, so their number must stay.
    shrinkage = missing.sum(0) / (model.probs(logits) * (1 - model.rates.keep)).sum(0).clamp(min=1e-6)
    return model.with_mixups(known.sources, (known.strengths * shrinkage[known.sources]).clamp(max=1))


def realised_rates(rates: Rates, probs: Tensor, observed: Tensor) -> Rates:
    """The rates as chance had them in one small sample, judged by `probs` that were calibrated on a larger one.

    Calibrating another model against these cancels the sample's luck.
    """

    def shifted(name: str, shift: float) -> Rates:
        return replace(rates, **{name: (getattr(rates, name).logit() + shift).sigmoid().clamp(max=1 - 1e-4)})

    def cost(shift: float, name: str) -> float:
        chance = shifted(name, shift).chance_given(probs)
        misfit = -torch.where(observed == 1, chance, 1 - chance).log()[observed >= 0].double().sum()
        return float(misfit) + 2 * shift**2

    for name in ("keep", "add"):
        best = minimize_scalar(cost, bounds=(-1, 1), args=(name,), method="bounded", options={"xatol": 0.005})
        rates = shifted(name, best.x)
    return rates


@dataclass(frozen=True)
class _Bins:
    """Each tag's cells by their logit and by how crowded their image is, so that a fit costs the same at any size."""

    cells: Tensor  # [bins, tags], as are the next four
    given: Tensor
    logits: Tensor  # means
    true_tags: Tensor
    mixed_up: Tensor
    tags_per_image: Tensor

    @classmethod
    def of(cls, logits: Tensor, observed: Tensor, true_tags: Tensor, mixed_up: Tensor) -> Self:
        low, high = logits.amin(0), logits.amax(0)
        bins = ((logits - low) / (high - low + 1e-6) * _LOGIT_BINS).long().clamp(0, _LOGIT_BINS - 1)
        bins += _LOGIT_BINS * (true_tags > true_tags.mean())[:, None]

        def total(values: Tensor) -> Tensor:
            known = (values * (observed >= 0)).float()
            return torch.zeros(2 * _LOGIT_BINS, logits.shape[1]).scatter_add_(0, bins, known).double()

        cells = total(torch.tensor(1))
        mean_logits, mean_tags, mean_mixed_up = (
            total(values) / cells.clamp(min=1) for values in (logits, true_tags[:, None], mixed_up)
        )
        return cls(cells, total(observed == 1), mean_logits, mean_tags, mean_mixed_up, true_tags.mean().clamp(min=1e-6))


class _Fit:
    """The model's parameters, each in units of its prior."""

    def __init__(self, bins: _Bins, rates: Rates | None, spreads: tuple[float, ...] = _EVEN) -> None:
        self.bins, self.rates, self.spreads = bins, rates, spreads
        self.frequency = ((bins.given.sum(0) + 1) / (bins.cells.sum(0) + 2)).log()
        self.pivot = (bins.logits * bins.given).sum() / bins.given.sum().clamp(min=1)
        self.shared = torch.zeros(len(_SHARED_PRIORS), dtype=torch.double, requires_grad=True)
        self.own = torch.zeros(4, bins.cells.shape[1], dtype=torch.double, requires_grad=True)
        self.odd = torch.zeros(bins.cells.shape[1], dtype=torch.bool)

    def model(self) -> NoiseModel:
        expected, leeway = torch.tensor(list(_SHARED_PRIORS.values())).T
        keep, add, scale, bias, add_trend, bias_trend, crowding = expected + leeway * self.shared / 10
        commonness = self.frequency - self.frequency.mean()
        own = self.own * torch.where(self.odd, torch.tensor(_ODD)[:, None], torch.tensor(self.spreads)[:, None])
        keep = (torch.where(self.odd, 1, keep) + own[0]).sigmoid()
        add = torch.where(self.odd, self.frequency - 1, add + self.frequency.mean() + add_trend * commonness)
        scale = (scale + 0.5 * self.odd + own[2]).exp()
        bias = bias + bias_trend * commonness + (1 - scale) * self.pivot + own[3]
        rates = Rates(keep, keep * (add + own[1]).sigmoid(), crowding.sigmoid(), self.bins.tags_per_image)
        return NoiseModel(scale, bias, self.rates or rates)

    def cost_per_tag(self) -> Tensor:
        model, bins = self.model(), self.bins
        add = model.rates.add_at(bins.true_tags, bins.mixed_up)
        chance = (add + (model.rates.keep - add) * model.probs(bins.logits)).clamp(1e-9, 1 - 1e-9)
        misfit = -(bins.given * chance.log() + (bins.cells - bins.given) * (-chance).log1p()).sum(0)
        heavy_tailed = 1.5 * (self.own[:2] ** 2 / 2).log1p().sum(0)
        return misfit + heavy_tailed + (self.own[2:] ** 2).sum(0) / 2 + _EVIDENCE * self.odd

    def surprise(self) -> float:
        """Minus the log evidence, by Laplace's approximation: a fit pays for the freedom that it uses."""
        cost = self.cost_per_tag().sum()
        [slopes] = torch.autograd.grad(cost, self.own, create_graph=True)
        rows = [torch.autograd.grad(slope.sum(), self.own, retain_graph=True)[0] for slope in slopes]
        curvatures = torch.linalg.eigvalsh(torch.stack(rows).permute(2, 0, 1))  # tags do not interact
        return float(cost.detach() + curvatures.clamp(min=1).log().sum() / 2)

    def descend(self, steps: int, shared: bool = True) -> None:
        parameters = [self.shared, self.own] if shared else [self.own]
        optimizer = torch.optim.LBFGS(parameters, max_iter=steps, history_size=20, line_search_fn="strong_wolfe")

        def cost() -> Tensor:
            optimizer.zero_grad()
            total = self.cost_per_tag().sum() + ((self.shared / 10) ** 2).sum() / 2
            total.backward()
            return total.detach()

        optimizer.step(cost)

    def find_odd_tags(self) -> None:
        """Fits each tag once more with no regard for the others, and keeps that where the evidence is strong."""
        usual, usual_cost = self.own.detach().clone(), self.cost_per_tag().detach()
        self.odd = torch.ones_like(self.odd)
        self.own.data.zero_()
        self.descend(40, shared=False)
        self.odd = self.cost_per_tag() < usual_cost
        self.own.data.copy_(torch.where(self.odd, self.own, usual))
        if self.odd.any():
            self.descend(30)

    @torch.no_grad()
    def result(self) -> NoiseModel:
        model = self.model()
        names = ("keep", "add", "crowding", "tags_per_image")
        keep, add, *others = (torch.as_tensor(getattr(model.rates, name)).float() for name in names)
        rates = Rates(keep.clamp(max=1 - 1e-4), add.clamp(min=1e-7), *others)
        return NoiseModel(model.scale.float(), model.bias.float(), rates)
