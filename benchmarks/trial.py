"""One training run on noisy labels, scored against the truth without exporting. Shared by the benchmarks."""

import argparse
import tempfile
import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tagmend.metrics import evaluate, mean_average_precision
from tagmend_train.commands.arguments import parse_assignment
from tagmend_train.data.corrections import Corrections
from tagmend_train.data.noise import Noise
from tagmend_train.data.source import default_test_split, read_labels
from tagmend_train.data.splits import assign_folds
from tagmend_train.data.table import PRESENT, Labels, LabelTable
from tagmend_train.fit import Fitted, fit
from tagmend_train.loop import Observer
from tagmend_train.photos import Photos, observe
from tagmend_train.predictor import BestModel
from tagmend_train.quality import estimate_quality, noise_shares
from tagmend_train.run_folder import RunFolder
from tagmend_train.scoring import score_photos
from tagmend_train.settings import Settings, resolve_settings
from tagmend_train.thresholds import choose_thresholds
from tagmend_train.world import World

_DEV_DRAWS = 8


@dataclass(frozen=True)
class Data:
    train: LabelTable
    test: Photos
    answers: list[Labels]  # what the test photos are scored against; the mAP is the mean over them


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA")
    add("--split")
    add("--test", metavar="DATA")
    add("--test-split")
    add("--dev", action="store_true", help="for tuning: score on a quarter of DATA, against noisy labels (swap:0.3)")
    add("--images", type=int, metavar="N", help="train on only this many images")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every run")


def load_data(args: argparse.Namespace) -> Data:
    train = read_labels(args.data, args.split)
    if args.dev:
        held = assign_folds(train.labels, 4, seed=12345) == 0
        train, test = train.take(np.flatnonzero(~held)), train.take(np.flatnonzero(held))
        answers = [Noise.parse("swap:0.3").apply(test.labels, 1000 + draw) for draw in range(_DEV_DRAWS)]
        test = replace(test, labels=answers[0])
    else:
        source = args.test or args.data
        test = read_labels(source, args.test_split or default_test_split(source)).with_tags(train.tags)
        answers = [test.labels]
    if args.images:
        train = train.take(np.sort(np.random.default_rng(0).permutation(len(train))[: args.images]))
    return Data(train, Photos.of(test), answers)


def settings_for(variant: str, noise: str, seed: int, shared: list[str]) -> Settings:
    """`variant` is a method and any settings of its own, as in "mllsc base=asl"."""
    method, *own = variant.split()
    chosen = {"method": method, "noise": None if noise == "none" else noise, "seed": seed}
    return resolve_settings(None, dict(map(parse_assignment, shared + own)) | chosen)


@dataclass(frozen=True)
class Trial:
    fitted: Fitted
    best: BestModel
    probs: NDArray[np.float32]  # of the test photos
    thresholds: Tensor

    @classmethod
    def run(
        cls, settings: Settings, data: Data, observer: Observer | None = None, corrections: Corrections | None = None
    ) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            run, world = RunFolder(folder), World(settings.mixed_precision, settings.threads)
            run.claim(resume=False)
            fitted = fit(settings, observe(data.train, settings, corrections), run, world, observer)
            best = BestModel.load(run)
        test, probs = score_photos(best, fitted.supply, data.test)
        if test.skipped or fitted.method.problem.photos.skipped:
            raise SystemExit("The benchmarks need every photo to be readable; see `tagmend inspect --decode`.")
        return cls(fitted, best, probs.numpy(), choose_thresholds(best.holdout_probs))


def run_trial(settings: Settings, data: Data, curves: bool = False) -> dict[str, Any]:
    started = time.monotonic()
    epochs: list[dict[str, float]] = []

    def watch(record: dict[str, Any], predict: Any, problem: Any) -> None:
        """MLLSC's Figure 2: the errors on the training photos, against their true labels."""
        fired = problem.feed.map(lambda tokens, _: predict(tokens) > 0, problem.train_rows).numpy()
        truth = data.train.labels[problem.train_rows]
        epochs.append(
            {
                "false_positives": int((fired & (truth == 0)).sum()),
                "false_negatives": int((~fired & (truth == 1)).sum()),
            }
        )

    fitted, best, probs, thresholds = vars(Trial.run(settings, data, watch if curves else None)).values()
    test, photos = data.test, fitted.method.problem.photos
    selected = last = _mean_map(probs, data)
    if best.record["epoch"] < len(fitted.history):
        last = float("nan")
        if settings.tune == "head":
            last = _mean_map(score_photos(replace(best, head=fitted.method.head), fitted.supply, test)[1].numpy(), data)

    truth, observed, rates = data.train.labels, photos.uncorrected, best.calibration.rates
    metrics = evaluate(probs, test.table.labels, thresholds.numpy(), test.table.tags)
    common = (data.train.count(PRESENT) >= 50) & (test.table.count(PRESENT) > 0)
    estimated, _ = noise_shares(best.rates, fitted.method.problem.tag_rates())
    return {
        "mAP": selected,
        "last_mAP": last,
        "CF1": metrics["CF1"],
        "OF1": metrics["OF1"],
        "estimated_OF1": estimate_quality(best.holdout_probs, best.holdout_observed, rates, thresholds)["clean"]["OF1"],
        "calibration_error": calibration_error(probs, test.table.labels),
        "dead_tags": int((common & ~(probs >= thresholds.numpy()).any(0)).sum()),
        "missing": float((observed[truth == 1] == 0).mean()),
        "estimated_missing": estimated["missing"],
        "wrong": float((truth[observed == 1] == 0).mean()),
        "estimated_wrong": estimated["wrong"],
        "epoch": best.record["epoch"],
        "curves": epochs,
        "seconds": time.monotonic() - started,
    }


def calibration_error(probs: NDArray[np.float32], truth: Labels) -> float:
    """The mean gap between score and frequency, over scores above 0.1 in bins of 0.1."""
    counted = (probs > 0.1) & (truth >= 0)
    bins = np.minimum(probs[counted] * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, probs[counted] - truth[counted])).sum() / max(1, counted.sum()))


def _mean_map(probs: NDArray[np.float32], data: Data) -> float:
    return float(np.mean([mean_average_precision(probs, labels) for labels in data.answers]))
