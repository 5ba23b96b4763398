"""Find wrong and missing labels, and write a page for reviewing them."""

import argparse
import logging
import os
from pathlib import Path

from tagmend_train.audit.folder import check_folder
from tagmend_train.commands.arguments import (
    add_corrections_argument,
    add_data_arguments,
    add_setting_arguments,
    settings_from,
)
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.health import table_warnings
from tagmend_train.data.source import read_labels, read_options

log = logging.getLogger(__name__)

_WRITES = ("issues.csv", "review.html", "tags.csv", "confusions.csv", "duplicates.csv", "skipped.csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="for issues.csv and the review page")
    add_corrections_argument(parser)
    add_setting_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    check_folder(args.out, "audit.json", _WRITES)
    table = read_labels(args.data, args.split, read_options(args))
    corrections = read_corrections(args.corrections, table)
    for warning in table_warnings(table):
        log.warning(warning)

    from tagmend_train.audit.job import run_audit  # loads torch, so mistakes above are reported at once

    run_audit(settings, table, corrections, args.out, f"{os.path.abspath(args.data)} {args.split}")
