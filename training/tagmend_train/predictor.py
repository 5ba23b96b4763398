"""A run's best checkpoint as a calibrated model from pixels to probabilities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from tagmend.errors import TagmendError
from tagmend_train.backbone import RANDOM_WEIGHTS, Backbone
from tagmend_train.checkpoints import load_checkpoint
from tagmend_train.heads import HEADS, Head
from tagmend_train.noise_model import NoiseModel, fit_noise_model, link
from tagmend_train.rates import Rates
from tagmend_train.run_folder import RunFolder


class Predictor(nn.Module):
    scale: Tensor
    bias: Tensor

    def __init__(self, backbone: Backbone, head: Head, calibration: NoiseModel) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.register_buffer("scale", calibration.scale)
        self.register_buffer("bias", calibration.bias)

    def forward(self, pixels: Tensor) -> Tensor:
        return link(self.scale * self.head(self.backbone(pixels)) + self.bias)


@dataclass(frozen=True)
class BestModel:
    head: Head
    backbone_weights: dict[str, Tensor]
    calibration: NoiseModel  # with the hold-out's own rates
    rates: Rates
    holdout_probs: Tensor
    holdout_observed: Tensor
    record: dict[str, Any]

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        if not run.best.is_file():
            raise TagmendError(f"{run.path} has no finished epoch to export. Give the run folder of `tagmend train`.")
        best = load_checkpoint(run.best)
        tensors, holdout = best.tensors, best.tensors["holdout"]
        head = HEADS[best.record["head"]](**best.record["sizes"]).eval()
        head.load_state_dict(tensors["head"])
        known = {name: Rates(**tensors[name]) for name in ("rates", "holdout_rates") if name in tensors}
        calibration = fit_noise_model(holdout["logits"], holdout["observed"], known.get("holdout_rates"))
        weights = tensors.get("backbone") or load_checkpoint(run.backbone).tensors["backbone"]
        rates, probs = known.get("rates", calibration.rates), calibration.probs(holdout["logits"])
        return cls(head, weights, calibration, rates, probs, holdout["observed"], best.record)

    def predictor(self) -> Predictor:
        settings = self.record["settings"]
        backbone = Backbone(settings["backbone"], settings["image_size"], RANDOM_WEIGHTS)
        backbone.load_state_dict(self.backbone_weights)
        return Predictor(backbone, self.head, self.calibration).eval().requires_grad_(False)


def load_predictor(run: str | Path) -> Predictor:
    """uint8 pixels [B, S, S, 3] to probabilities [B, tags], in fp32 on the CPU."""
    return BestModel.load(RunFolder(run)).predictor()
