"""Score a bundle on labelled photos: mAP, F1 and each tag's average precision."""

import argparse
import json
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from tagmend.bundle import PRECISIONS
from tagmend.errors import TagmendError
from tagmend.metrics import evaluate
from tagmend.tagger import Tagger
from tagmend_train.commands.arguments import add_corrections_argument, add_data_arguments
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.health import check_unreadable_share, some_of
from tagmend_train.data.source import default_test_split, read_labels, read_options
from tagmend_train.data.table import PRESENT, LabelTable

log = logging.getLogger(__name__)

HEADLINE = ("mAP", "CF1", "CP", "CR", "OF1", "OP", "OR")
LOGGED_FAILURES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="an exported model's folder")
    parser.add_argument("--precision", choices=["auto", *PRECISIONS], default="auto")
    parser.add_argument("--json", action="store_true", help="print every metric as JSON")
    add_corrections_argument(parser)
    add_data_arguments(parser, default_split="test")


def run(args: argparse.Namespace) -> None:
    tagger = Tagger(args.bundle, args.precision)
    table = read_labels(args.data, args.split or default_test_split(args.data), read_options(args))
    for note in table.notes:
        log.info("%s", note)
    for caution in table.cautions:
        log.warning("%s", caution)
    report = score_table(tagger, read_corrections(args.corrections, table).apply(table))
    print(json.dumps(report, indent=2) if args.json else "\n".join(_lines(report)))


def score_table(tagger: Tagger, table: LabelTable) -> dict[str, Any]:
    """The metrics over the tags that the model and the table share, and over the photos that can be read."""
    table = table.spelled_like(tagger.tags)
    model_tags, data_tags = set(tagger.tags), set(table.tags)
    shared = [column for column, tag in enumerate(tagger.tags) if tag in data_tags]
    only_in_model = [tag for tag in tagger.tags if tag not in data_tags]
    only_in_data = [tag for tag in table.tags if tag not in model_tags]
    table = table.with_tags([tagger.tags[column] for column in shared])
    if not table.count(PRESENT).any():
        raise TagmendError(
            f"No image has any of the model's tags, which are {some_of(tagger.tags)}. The data's other tags are "
            f"{some_of(only_in_data) or 'none'}. `tagmend inspect` shows how the labels were read."
        )
    if only_in_model:
        log.warning("Not scored, since the data lacks them: %s", some_of(only_in_model))
    if only_in_data:
        log.warning("Not scored, since the model lacks them: %s", some_of(only_in_data))

    table, probs, failures = score_photos(tagger, table)
    return {
        **evaluate(probs[:, shared], table.labels, tagger.thresholds[shared], table.tags),
        "images": len(table),
        "precision": tagger.precision,
        "tags_only_in_model": only_in_model,
        "tags_only_in_data": only_in_data,
        "unreadable_files": failures,
    }


def score_photos(tagger: Tagger, table: LabelTable) -> tuple[LabelTable, NDArray[np.float32], dict[str, str]]:
    """The readable photos, their scores for all the model's tags, and the reason for each of the others."""
    probs = np.zeros((len(table), len(tagger.tags)), dtype=np.float32)
    failures = {}
    outcomes = tqdm(tagger.score(table.paths), desc="Scoring", total=len(table), unit="image", disable=None)
    for row, outcome in enumerate(outcomes):
        if isinstance(outcome, TagmendError):
            failures[row] = str(outcome)
        else:
            probs[row] = outcome
    for row in list(failures)[:LOGGED_FAILURES]:
        log.warning("Skipped %s: %s", table.names[row], failures[row])
    check_unreadable_share(len(failures), len(table), limit=1)
    readable = np.delete(np.arange(len(table)), list(failures))
    return table.take(readable), probs[readable], {table.names[row]: reason for row, reason in failures.items()}


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['images']:,} images, {len(report['AP']):,} tags scored, {report['precision']}"
    yield "  ".join(f"{name} {report[name]:.1f}" for name in HEADLINE)
    yield "\n    AP  tag"
    yield from (f"{value:6.1f}  {tag}" for tag, value in sorted(report["AP"].items(), key=lambda item: -item[1]))
    left_out = {
        "Tags with no positive here": report["tags_without_positives"],
        "Tags that only the model has": report["tags_only_in_model"],
        "Tags that only the data has": report["tags_only_in_data"],
        "Unreadable images": list(report["unreadable_files"]),
    }
    for title, names in left_out.items():
        if names:
            yield f"\n{title}, left out ({len(names):,}): {some_of(names)}"
