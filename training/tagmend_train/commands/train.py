"""Train a tagger on noisy labels and export it."""

import argparse
from pathlib import Path

from tagmend_train.commands.arguments import (
    add_corrections_argument,
    add_data_arguments,
    add_setting_arguments,
    settings_from,
)
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.source import default_test_split, read_labels, read_options, split_names
from tagmend_train.data.table import LabelTable
from tagmend_train.settings import recipe_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--test", metavar="DATA", help="labels to score the finished model on; they never steer training")
    add("--test-split", metavar="S", help="the split to score on (default: the data set's own test split, if any)")
    add("--recipe", metavar="NAME|FILE", help=f"a YAML file of settings, or one of: {', '.join(recipe_names())}")
    add("--method", help="mend (default), mllsc, rfhnn, bce, focal, asl, hill, splc, mpvae, chnn or mlgcn")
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
    from tagmend_export import check_destination

    settings = settings_from(args)
    if args.out:
        check_destination(args.out)
    table = read_labels(args.data, args.split, read_options(args))
    corrections, test = read_corrections(args.corrections, table), _read_test(args)

    from tagmend_train.job import Job  # loads torch, so mistakes above are reported at once

    Job(settings, table, test, args.data, corrections, args.run, args.resume, args.out and Path(args.out)).execute()


def _read_test(args: argparse.Namespace) -> LabelTable | None:
    data = args.test or args.data
    split = args.test_split
    if split is None and (args.test or args.split is None) and split_names(data):
        split = default_test_split(data)
    if args.test is None and split is None:
        return None
    return read_labels(data, split, read_options(args))
