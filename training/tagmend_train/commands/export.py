"""Export a run's best checkpoint as a bundle."""

import argparse
from pathlib import Path

from tagmend_export import check_destination
from tagmend_train.run_folder import RunFolder
from tagmend_train.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run folder of `tagmend train`")
    parser.add_argument("--out", metavar="BUNDLE", required=True)
    parser.add_argument(
        "--target-precision",
        type=float,
        metavar="P",
        help="set thresholds for this precision (default: as the run did)",
    )


def run(args: argparse.Namespace) -> None:
    asked = Settings(target_precision=args.target_precision).target_precision
    check_destination(args.out)

    from tagmend_train.predictor import BestModel
    from tagmend_train.publish import publish

    best = BestModel.load(RunFolder(args.run))
    manifest = publish(best, Path(args.out), asked or best.record["settings"]["target_precision"])
    print(f"Exported {args.out} ({', '.join(manifest.variants)})")
