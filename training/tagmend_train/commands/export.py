"""Export a run's best checkpoint as a bundle."""

import argparse
from pathlib import Path

from tagmend_export import check_destination
from tagmend_train.commands.summaries import describe_target
from tagmend_train.config.checking import build
from tagmend_train.config.settings import Settings
from tagmend_train.engine.run_folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run folder of `tagmend train`")
    parser.add_argument("--out", metavar="BUNDLE", required=True)
    parser.add_argument("--images", metavar="DIR", help="where the training photos are, if they have moved")
    parser.add_argument(
        "--target-precision",
        type=float,
        metavar="P",
        help="set thresholds for this precision (default: as the run did)",
    )


def run(args: argparse.Namespace) -> None:
    asked = build(Settings, {"method": "", "target_precision": args.target_precision}, "The export").target_precision
    check_destination(args.out)

    from tagmend_train.engine.best import BestCheckpoint
    from tagmend_train.release.publish import publish

    best = BestCheckpoint.read(RunFolder(args.run))
    target = asked or (best.about.release or best.about.settings).target_precision
    manifest = publish(best, Path(args.out), target, images=args.images)
    print(f"Exported {args.out} ({', '.join(manifest.variants)})")
    if target:
        print(describe_target(manifest.card.get("target_precision") or {"asked": target, "assured": False}))
