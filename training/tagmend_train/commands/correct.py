"""Write a copy of the labels with the review's corrections in it."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.commands.arguments import add_corrections_argument, add_data_arguments
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.readers.read_options import ReadOptions, read_flags
from tagmend_train.data.readers.source import read_every_row
from tagmend_train.data.readers.tables.splits import wanted_splits
from tagmend_train.data.table import PRESENT
from tagmend_train.data.write import write_labels

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corrections_argument(parser, required=True)
    parser.add_argument("--out", type=Path, metavar="FILE.csv", required=True, help="a file that does not exist yet")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out.exists():
        raise TagmendError(f"{args.out} exists, and label files are never overwritten. Choose another --out.")
    if args.out.suffix.lower() != ".csv":
        raise TagmendError(f"The copy is a CSV file, so --out must end in .csv, unlike {args.out}.")
    table, splits = read_every_row(args.data, args.split, ReadOptions(**read_flags(args)))
    for note in table.notes:
        log.info("%s", note)
    for caution in table.cautions:
        log.warning("%s", caution)
    reviewed = np.arange(len(table))
    if splits and args.split:  # two splits may each have an image of one name
        reviewed = np.flatnonzero(np.isin(splits, list(wanted_splits(Path(args.data), set(splits), args.split, ()))))
    part, labels = table.take(reviewed), table.labels.copy()
    labels[reviewed] = read_corrections(args.corrections, part, args.encoding).apply(part).labels
    write_labels(replace(table, labels=labels), args.out, splits)
    changes = labels[labels != table.labels]
    added = int((changes == PRESENT).sum())
    print(f"Wrote {args.out}: {len(table):,} images, {added:,} tags added and {len(changes) - added:,} removed")
