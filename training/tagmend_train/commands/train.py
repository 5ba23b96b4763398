"""Train a tagger on noisy labels and export it."""

import argparse
from pathlib import Path
from typing import Any

import yaml

from tagmend.errors import TagmendError
from tagmend_train.data.source import add_read_arguments, default_test_split, read_labels, read_options, split_names
from tagmend_train.data.table import LabelTable
from tagmend_train.settings import Settings, recipe_names, resolve_settings

_FLAGS = ("method", "backbone", "weights", "image_size", "tune", "epochs", "noise", "seed", "target_precision")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_shared_arguments(parser)
    add("--test", metavar="DATA", help="labels to score the finished model on; they never steer training")
    add("--test-split", metavar="S", help="the split to score on (default: the data set's own test split, if any)")
    add("--recipe", metavar="NAME|FILE", help=f"a YAML file of settings, or one of: {', '.join(recipe_names())}")
    add("--method", help="mend (default), mllsc, rfhnn, bce, focal, asl, hill, splc, mpvae, chnn or mlgcn")
    add("--tune", choices=["head", "full"], help="head (default) trains on cached features; full trains end to end")
    add("--epochs", type=int, metavar="N", help="the total over the method's stages")
    add(
        "--target-precision", type=float, metavar="P", help="set thresholds for this precision, such as 0.9, not for F1"
    )
    add("--run", metavar="DIR", help="the folder for checkpoints and results (default: a new one under runs/)")
    add("--resume", action="store_true", help="go on from the run's last checkpoint")
    add("--out", metavar="BUNDLE", help="where the model is exported (default: RUN/bundle)")
    add_read_arguments(parser)


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that `audit` takes too."""
    add = parser.add_argument
    add("data", metavar="DATA", help="a label file, a data set folder, or a name such as coco2014")
    add("--split", metavar="S", help="the split to use (default: the training split)")
    add("--corrections", metavar="FILE", help="decisions from the review page, laid over the labels")
    add("--backbone", metavar="B", help=f"any timm model (default: {Settings.backbone})")
    add("--weights", metavar="FILE", help="the backbone's weights, or `random` (default: pretrained, from the hub)")
    add("--image-size", type=int, metavar="N", help=f"in pixels (default: {Settings.image_size})")
    add("--noise", metavar="KIND:RATE", help="corrupt the labels for an experiment, as in swap:0.3")
    add("--seed", type=int, metavar="N")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="any other setting, or an option of the method")


def settings_from(args: argparse.Namespace) -> Settings:
    overrides = dict(map(parse_assignment, args.set))
    overrides |= {flag: value for flag in _FLAGS if (value := getattr(args, flag, None)) is not None}
    return resolve_settings(getattr(args, "recipe", None), overrides)


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    try:
        if equals:
            return key.strip().replace("-", "_"), yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise TagmendError(f"Cannot read --set {text}. Write KEY=VALUE, as in --set batch_size=64.")


def run(args: argparse.Namespace) -> None:
    from tagmend_export import check_destination

    settings = settings_from(args)
    if args.out:
        check_destination(args.out)
    table = read_labels(args.data, args.split, read_options(args))
    test = _read_test(args)

    from tagmend_train.job import Job  # loads torch, so mistakes above are reported at once

    Job(
        settings, table, test, args.data, args.corrections, args.run, args.resume, args.out and Path(args.out)
    ).execute()


def _read_test(args: argparse.Namespace) -> LabelTable | None:
    data = args.test or args.data
    split = args.test_split
    if split is None and (args.test or args.split is None) and split_names(data):
        split = default_test_split(data)
    if args.test is None and split is None:
        return None
    return read_labels(data, split, read_options(args))
