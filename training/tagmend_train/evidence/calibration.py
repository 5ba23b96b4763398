"""From a model's logits to the probability that a tag is truly present: p = link(scale × logit + bias)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import softplus

from tagmend_train.evidence.hierarchy import Floats, Prediction, Prior, fit_hierarchy, sample_cells

_FOOT_STARTS, _FOOT_STEEPNESS = -4, 3
_LOG_SCALE = Prior(mean=0, shared_deviation=1, tag_deviation=0.15)
_BIAS = Prior(mean=0, shared_deviation=3, tag_deviation=0.4, trend_deviation=0.5)


@dataclass(frozen=True)
class Calibration:
    scale: Tensor  # [tags], as is the bias
    bias: Tensor

    def probs(self, logits: Tensor) -> Tensor:
        return link(self.scale * logits + self.bias)


def link(scores: Tensor) -> Tensor:
    """A sigmoid with a steeper foot. The plain one is too generous to clear negatives, and so hides wrong tags."""
    log_odds = scores - _FOOT_STEEPNESS * softplus(_FOOT_STARTS - scores)
    return 1 / (1 + (-log_odds).clamp(max=80).exp())  # ONNX Runtime's sigmoid loses the order of small scores


def link_and_slope(scores: Floats) -> tuple[Floats, Floats]:
    probs = link(torch.from_numpy(scores)).numpy()
    return probs, probs * (1 - probs) * (1 + _FOOT_STEEPNESS * expit(_FOOT_STARTS - scores))


def calibrate(logits: Tensor, present: Floats) -> Calibration:
    """The fit to `present` [photos, tags], each pair's probability from all the evidence, on held-out photos."""
    rows, weights = sample_cells(present + present.mean(0) + logits.sigmoid().numpy())
    scores, outcomes = (np.take_along_axis(values, rows, 0).astype(float) for values in (logits.numpy(), present))

    def predict(values: Floats) -> Prediction:
        log_scale, bias = values.T
        scaled = np.exp(log_scale) * scores
        probs, slope = link_and_slope(scaled + bias)
        return Prediction(probs, np.stack([slope * scaled, slope], axis=2))

    log_scale, bias = fit_hierarchy(predict, outcomes, weights, [_LOG_SCALE, _BIAS], present.sum(0)).values.T
    return Calibration(torch.tensor(log_scale).exp().float(), torch.tensor(bias).float())
