"""Write a copy of the labels with the review's corrections in it."""

import argparse
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.commands.arguments import add_corrections_argument, add_data_arguments
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.readers.read_options import ReadOptions, read_flags
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import PRESENT
from tagmend_train.data.write import write_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corrections_argument(parser, required=True)
    parser.add_argument("--out", type=Path, metavar="FILE.csv", required=True, help="a file that does not exist yet")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out.exists():
        raise TagmendError(f"{args.out} exists, and label files are never overwritten. Choose another --out.")
    if args.out.suffix.lower() != ".csv":
        raise TagmendError(f"The copy is a CSV file, so --out must end in .csv, unlike {args.out}.")
    table = read_labels(args.data, args.split, ReadOptions(**read_flags(args)))
    corrected = read_corrections(args.corrections, table).apply(table)
    write_labels(corrected, args.out)
    changes = corrected.labels[corrected.labels != table.labels]
    added = int((changes == PRESENT).sum())
    print(f"Wrote {args.out}: {len(table):,} images, {added:,} tags added and {len(changes) - added:,} removed")
