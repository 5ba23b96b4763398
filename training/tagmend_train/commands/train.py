"""Train a tagger on noisy labels and export it."""

import argparse
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tagmend_train.api import train
from tagmend_train.commands.arguments import (
    add_corrections_argument,
    add_data_arguments,
    add_setting_arguments,
    options_from,
    show,
)
from tagmend_train.config.settings import recipe_names
from tagmend_train.methods import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from tagmend_train.release.finish import TrainedRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--test", metavar="DATA", help="labels to score the finished model on; they never steer training")
    add("--test-split", metavar="S", help="the split to score on (default: the data set's own test split, if any)")
    add("--recipe", metavar="NAME|FILE", help=f"a YAML file of settings, or one of: {', '.join(recipe_names())}")
    add("--method", help=f"one of {', '.join(METHODS)} (default: {DEFAULT_METHOD})")
    add("--tune", choices=["head", "full"], help="head (default) trains on cached features; full trains end to end")
    add(
        "--target-precision", type=float, metavar="P", help="set thresholds for this precision, such as 0.9, not for F1"
    )
    add("--run", metavar="DIR", help="the folder for checkpoints and results (default: a new one under runs/)")
    add("--resume", action="store_true", help="go on from the run's last checkpoint")
    add("--out", metavar="BUNDLE", help="where the model is exported (default: RUN/bundle)")
    add_corrections_argument(parser)
    add_setting_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    named = ("out", "split", "test", "test_split", "corrections", "recipe", "run", "resume")
    trained = train(args.data, **{name: getattr(args, name) for name in named}, **options_from(args))
    show("\n".join(_lines(trained)))


def _lines(trained: "TrainedRun") -> Iterator[str]:
    from tagmend_train.release.quality import describe_noise

    summary = trained.summary
    yield "Best epoch   {epoch} of {epochs}, hold-out mAP {holdout_mAP:.1f} on noisy labels".format(**summary)
    yield "Label noise  " + describe_noise(summary["noise"])
    clean = summary["holdout"]["clean"]
    yield "Estimated    precision {OP:.1f}, recall {OR:.1f}, F1 {OF1:.1f} against the true tags".format(**clean)
    if test := summary.get("test"):
        yield "Test         mAP {mAP:.2f}, CF1 {CF1:.2f}, OF1 {OF1:.2f} on {images:,} images".format(**test)
    yield f"Report       {trained.report}"
    yield f"Bundle       {trained.bundle} ({', '.join(trained.variants)})"
    yield f"Serve it     tagmend serve {shlex.quote(str(trained.bundle))}"
