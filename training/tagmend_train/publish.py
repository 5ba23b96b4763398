"""From a run's best checkpoint to a bundle."""

import logging
import os
from collections.abc import Collection
from pathlib import Path

from tagmend.bundle import PRECISIONS, Manifest, ModelInfo
from tagmend.errors import TagmendError
from tagmend_export import export_bundle
from tagmend_train.predictor import BestModel
from tagmend_train.thresholds import choose_thresholds

log = logging.getLogger(__name__)

_PROVENANCE = ("method", "options", "backbone", "tune", "epochs", "noise", "seed")


def publish(
    best: BestModel, out: Path, target_precision: float | None, precisions: Collection[str] = PRECISIONS
) -> Manifest:
    record, calibration = best.record, best.calibration
    photos = [path for path in record["photos"] if os.path.isfile(path)]
    if not photos:
        raise TagmendError(
            f"The export is checked on training photos, such as {record['photos'][0]}, but they are gone. Restore them."
        )
    thresholds = choose_thresholds(best.holdout_probs, target_precision)
    provenance = {name: record["settings"][name] for name in _PROVENANCE}
    provenance["options"] = {key: value for key, value in provenance["options"].items() if key != "vectors"}  # a path
    info = ModelInfo(
        tags=record["tags"],
        thresholds=thresholds.tolist(),
        image_size=record["settings"]["image_size"],
        reference_rates=(best.holdout_probs >= thresholds).float().mean(0).tolist(),
        calibration={
            "target_precision": target_precision,
            "scale": calibration.scale.tolist(),
            "bias": calibration.bias.tolist(),
            "keep_rate": best.rates.keep.tolist(),
            "add_rate": best.rates.add.tolist(),
        },
        provenance=provenance | {name: record[name] for name in ("epoch", "holdout_mAP", "images")},
    )
    log.info("Exporting epoch %d to %s", record["epoch"], out)
    return export_bundle(best.predictor(), info, photos, out, precisions=precisions)
