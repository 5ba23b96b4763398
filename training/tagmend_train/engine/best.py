"""The best checkpoint: all that an export needs, so that it needs neither the labels nor the method."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend_train.config.settings import Settings
from tagmend_train.data.table import PRESENT
from tagmend_train.engine.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from tagmend_train.engine.run_folder import RunFolder
from tagmend_train.evidence.noise_model import NoiseModel, fit_noise_model
from tagmend_train.evidence.rates import Rates
from tagmend_train.features.backbone import Backbone
from tagmend_train.heads import HEADS, Head
from tagmend_train.methods.base import Method

_PHOTOS_FOR_EXPORT = 256


class Description(BaseModel):
    """The checkpoint's JSON record."""

    settings: Settings
    epoch: int
    holdout_mAP: float
    head: str  # a key of HEADS
    sizes: dict[str, int]  # the head's arguments
    tags: list[str]
    positives: list[int]  # per tag, among the given labels
    images: int
    photos: list[str]  # some training photos, on which the export is checked


@dataclass(frozen=True)
class BestCheckpoint:
    about: Description
    head_weights: dict[str, Tensor]
    backbone_weights: dict[str, Tensor]
    calibration: NoiseModel  # with the hold-out's own rates
    rates: Rates
    holdout_logits: Tensor
    holdout_observed: Tensor

    @classmethod
    def of(cls, method: Method, backbone: Backbone, settings: Settings, epoch: dict[str, Any], logits: Tensor) -> Self:
        """The method's head as it is now, which gave these logits on the hold-out."""
        problem, known = method.problem, method.known_rates()
        about = Description(
            settings=settings,
            epoch=epoch["epoch"],
            holdout_mAP=epoch["holdout_mAP"],
            head=type(method.head).__name__,
            sizes=method.head.sizes,
            tags=list(problem.tags),
            positives=problem.photos.table.count(PRESENT).tolist(),
            images=len(problem.photos),
            photos=[problem.photos.table.paths[row] for row in problem.some_train_rows(_PHOTOS_FOR_EXPORT)],
        )
        observed = problem.uncorrected(problem.holdout_rows)
        calibration = fit_noise_model(logits, observed, known.get("holdout_rates"))
        rates = known.get("rates", calibration.rates)
        return cls(about, method.head.plain_weights(), backbone.state_dict(), calibration, rates, logits, observed)

    @property
    def holdout_probs(self) -> Tensor:
        return self.calibration.probs(self.holdout_logits)

    def head(self) -> Head:
        head = HEADS[self.about.head](**self.about.sizes).eval()
        head.load_state_dict(self.head_weights)
        return head

    def write(self, run: RunFolder) -> None:
        """A frozen backbone is the same in every epoch, so it is written once, to a file of its own."""
        frozen = self.about.settings.tune == "head"
        if frozen and not run.backbone.exists():
            save_checkpoint(run.backbone, Checkpoint({"backbone": self.backbone_weights}, {}))
        tensors = {
            "head": self.head_weights,
            "backbone": {} if frozen else self.backbone_weights,
            "calibration": {"scale": self.calibration.scale, "bias": self.calibration.bias},
            "rates": vars(self.rates),
            "holdout_rates": vars(self.calibration.rates),
            "holdout": {"logits": self.holdout_logits, "observed": self.holdout_observed},
        }
        save_checkpoint(run.best, Checkpoint(tensors, self.about.model_dump()))

    @classmethod
    def read(cls, run: RunFolder) -> Self:
        if not run.best.is_file():
            raise TagmendError(f"{run.path} has no finished epoch to export. Give the run folder of `tagmend train`.")
        saved = load_checkpoint(run.best)
        tensors = saved.tensors if saved.version > 1 else _from_format_1(saved.tensors)
        return cls(
            about=Description(**saved.record),
            head_weights=tensors["head"],
            backbone_weights=tensors.get("backbone") or load_checkpoint(run.backbone).tensors["backbone"],
            calibration=NoiseModel(**tensors["calibration"], rates=Rates(**tensors["holdout_rates"])),
            rates=Rates(**tensors["rates"]),
            holdout_logits=tensors["holdout"]["logits"],
            holdout_observed=tensors["holdout"]["observed"],
        )


def _from_format_1(tensors: dict[str, dict[str, Tensor]]) -> dict[str, dict[str, Tensor]]:
    """That format held no calibration, only what it is fitted to."""
    known = Rates(**tensors["holdout_rates"]) if "holdout_rates" in tensors else None
    model = fit_noise_model(tensors["holdout"]["logits"], tensors["holdout"]["observed"], known)
    fitted = {"calibration": {"scale": model.scale, "bias": model.bias}, "holdout_rates": vars(model.rates)}
    return {"rates": vars(model.rates)} | tensors | fitted
