"""Find wrong and missing labels, and write a page for reviewing them."""

import argparse
from pathlib import Path

from tagmend_train.api import audit
from tagmend_train.commands.arguments import (
    add_corrections_argument,
    add_data_arguments,
    add_setting_arguments,
    options_from,
    show,
)

_SUMMARY = """\
Label noise  {described}
Suspects     {likely_wrong:,} labels are more likely wrong than right; {out}/issues.csv lists {suspects:,}
Confusions   {confused_pairs:,} pairs of tags
Duplicates   {duplicate_pairs:,} pairs of photos, {disagreeing_duplicates:,} of them with different labels
Review       open {out}/review.html, then pass its download to `tagmend train` as --corrections"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="for issues.csv and the review page")
    add_corrections_argument(parser)
    add_setting_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    summary = audit(
        args.data, out=args.out, split=args.split, corrections=args.corrections, **options_from(args)
    ).summary

    from tagmend_train.release.quality import describe_noise

    show(_SUMMARY.format(out=args.out, described=describe_noise(summary["noise"]), **summary))
