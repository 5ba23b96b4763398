"""What follows the last epoch: the test scores, the summary, the report and the bundle."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagmend_train.config.settings import Settings
from tagmend_train.engine.best import BestCheckpoint
from tagmend_train.engine.fit import Fitted
from tagmend_train.engine.preparation import list_skipped
from tagmend_train.release.evaluation import measure
from tagmend_train.release.publish import publish
from tagmend_train.release.quality import estimate_quality, noise_shares
from tagmend_train.release.report import write_report
from tagmend_train.release.scoring import TestSet, score_with_checkpoint
from tagmend_train.release.thresholds import choose_thresholds


@dataclass(frozen=True)
class TrainedRun:
    folder: Path
    report: Path
    bundle: Path | None  # None if it was not exported
    variants: list[str]  # the bundle's precisions
    tags: list[str]
    summary: dict[str, Any] = field(repr=False)  # as in summary.json
    history: list[dict[str, Any]] = field(repr=False)  # as in metrics.jsonl
    test_probs: NDArray[np.float32] | None = field(repr=False)  # [readable test photos, tags]
    warnings: list[str] = field(default_factory=list)


def finish(fitted: Fitted, settings: Settings, test: TestSet | None, bundle: Path | None) -> TrainedRun:
    """Every rank takes part in scoring and gets the result; the main one writes."""
    run, world = fitted.run, fitted.supply.world
    best = world.on_main(lambda: BestCheckpoint.read(run))
    summary, test_probs = _summarise(fitted, best, settings.target_precision), None
    if test is not None:
        readable, test_probs = score_with_checkpoint(best, fitted.supply, test.photos)
        world.on_main(lambda: list_skipped(readable, run.path / "skipped-test.csv"))
        if len(readable):
            summary["test"] = measure(test_probs, np.array(summary["thresholds"]), test.only(readable).aligned)
    world.on_main(lambda: run.write_json("summary.json", summary))
    world.on_main(lambda: write_report(run.report, summary, best.about, fitted.history))
    variants = world.on_main(lambda: list(publish(best, bundle, settings.target_precision).variants) if bundle else [])
    return TrainedRun(run.path, run.report, bundle, variants, best.about.tags, summary, fitted.history, test_probs)


def _summarise(fitted: Fitted, best: BestCheckpoint, target_precision: float | None) -> dict[str, Any]:
    thresholds = choose_thresholds(best.holdout_probs, target_precision)
    overall, per_tag = noise_shares(best.rates, fitted.method.problem.tag_rates())
    return {
        "epoch": best.about.epoch,
        "epochs": len(fitted.history),
        "holdout_mAP": best.about.holdout_mAP,
        "thresholds": thresholds.tolist(),
        "noise": overall,
        "noise_per_tag": {name: values.tolist() for name, values in per_tag.items()},
        "holdout": estimate_quality(best.holdout_probs, best.holdout_observed, best.calibration.rates, thresholds),
    }
