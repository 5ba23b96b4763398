"""`tagmend train` from start to end: train, score, report, export."""

import logging
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tagmend.errors import TagmendError
from tagmend.metrics import evaluate
from tagmend_export import check_destination
from tagmend_train.backbone import check_backbone_name
from tagmend_train.data.corrections import Corrections
from tagmend_train.data.health import some_of, table_warnings
from tagmend_train.data.table import LabelTable
from tagmend_train.fit import Fitted, fit, list_skipped
from tagmend_train.methods import find_method
from tagmend_train.photos import Photos, observe
from tagmend_train.predictor import BestModel
from tagmend_train.publish import publish
from tagmend_train.quality import describe_noise, estimate_quality, noise_shares
from tagmend_train.report import write_report
from tagmend_train.run_folder import RunFolder, default_run_path
from tagmend_train.scoring import score_photos
from tagmend_train.settings import Settings
from tagmend_train.thresholds import choose_thresholds
from tagmend_train.world import World

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    settings: Settings
    table: LabelTable
    test: LabelTable | None = None
    data: str = "data"
    corrections: Corrections | None = None
    run: str | Path | None = None
    resume: bool = False
    out: Path | None = None

    def execute(self) -> None:
        settings = self.settings
        settings.method_options(find_method(settings.method).Options)
        check_backbone_name(settings.backbone)
        world = World(settings.mixed_precision, settings.threads)
        run = RunFolder(self.run or world.on_main(lambda: default_run_path(self.data, settings.method, self.resume)))
        out = self.out or run.path / "bundle"
        for warning in table_warnings(self.table):
            log.warning(warning)
        photos = observe(self.table, settings, self.corrections)
        test = self._test_photos(photos) if self.test else None
        world.on_main(lambda: self._claim(run, out))
        try:
            with world.tracking(settings.trackers, run.path):
                fitted = fit(settings, photos, run, world)
            best = world.on_main(lambda: BestModel.load(run))
            summary = self._summarise(fitted, best, test, run, world)
            world.finish()
            if world.is_main:
                run.write_json("summary.json", summary)
                write_report(run.path / "report.html", summary, best.record, fitted.history)
                manifest = publish(best, out, settings.target_precision)
                print(_closing_summary(summary, run.path, out, list(manifest.variants)))
        finally:
            run.lock.release()

    def _claim(self, run: RunFolder, out: Path) -> None:
        if run.path.resolve().is_relative_to(out.resolve()):
            raise TagmendError(f"The bundle {out} would hold the run folder {run.path}. Choose another --out or --run.")
        check_destination(out)
        run.claim(self.resume)

    def _test_photos(self, training: Photos) -> Photos:
        assert self.test is not None
        tags = training.table.tags
        table = self.test.spelled_like(tags)
        if not set(table.tags) & set(tags):
            raise TagmendError(f"The test labels ({some_of(table.tags)}) share no tag with the training labels.")
        for side, names in (("training", set(tags) - set(table.tags)), ("test", set(table.tags) - set(tags))):
            if names:
                log.warning("Tags only in the %s labels are not scored: %s", side, some_of(sorted(names)))
        test = Photos.of(table.with_tags(tags))
        seen = set(training.digests) - {""}
        if shared := [name for name, digest in zip(table.names, test.digests, strict=True) if digest in seen]:
            log.warning(
                "%d test images are also training images, which flatters the scores: %s", len(shared), some_of(shared)
            )
        return test

    def _summarise(
        self, fitted: Fitted, best: BestModel, test: Photos | None, run: RunFolder, world: World
    ) -> dict[str, Any]:
        thresholds = choose_thresholds(best.holdout_probs, self.settings.target_precision)
        overall, per_tag = noise_shares(best.rates, fitted.method.problem.tag_rates())
        summary = {
            "epoch": best.record["epoch"],
            "epochs": len(fitted.history),
            "holdout_mAP": best.record["holdout_mAP"],
            "thresholds": thresholds.tolist(),
            "noise": overall,
            "noise_per_tag": {name: values.tolist() for name, values in per_tag.items()},
            "holdout": estimate_quality(best.holdout_probs, best.holdout_observed, best.calibration.rates, thresholds),
        }
        if test is not None:
            test, probs = score_photos(best, fitted.supply, test)
            if world.is_main:
                list_skipped(test, run.path / "skipped-test.csv")
            if len(test):
                summary["test"] = evaluate(probs.numpy(), test.table.labels, thresholds.numpy(), test.table.tags)
                summary["test"]["images"] = len(test)
        return summary


def _closing_summary(summary: dict[str, Any], run: Path, out: Path, variants: list[str]) -> str:
    clean = summary["holdout"]["clean"]
    lines = [
        "Best epoch   {epoch} of {epochs}, hold-out mAP {holdout_mAP:.1f} on noisy labels".format(**summary),
        "Label noise  " + describe_noise(summary["noise"]),
        "Estimated    precision {OP:.1f}, recall {OR:.1f}, F1 {OF1:.1f} against the true tags".format(**clean),
    ]
    if test := summary.get("test"):
        lines.append("Test         mAP {mAP:.2f}, CF1 {CF1:.2f}, OF1 {OF1:.2f} on {images:,} images".format(**test))
    lines += [
        f"Report       {run / 'report.html'}",
        f"Bundle       {out} ({', '.join(variants)})",
        f"Serve it     tagmend serve {shlex.quote(str(out))}",
    ]
    return "\n".join(lines)
