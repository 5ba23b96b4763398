"""Measuring scores against labels, and scoring labelled photos with a bundle."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend.metrics import evaluate
from tagmend.tagger import Tagger
from tagmend_train.data.alignment import Alignment, align_for_scoring
from tagmend_train.data.health import check_unreadable_share
from tagmend_train.data.table import LabelTable
from tagmend_train.runtime.progress import progress_bar

log = logging.getLogger(__name__)

_LOGGED_FAILURES = 20


def measure(probs: NDArray[np.float32], thresholds: NDArray[np.floating], aligned: Alignment) -> dict[str, Any]:
    """Every metric, over the tags that the model and the data share."""
    table, shared = aligned.table, aligned.shared_columns
    tags = [table.tags[column] for column in shared]
    return {
        **evaluate(probs[:, shared], table.labels[:, shared], thresholds[shared], tags),
        "images": len(table),
        "tags_only_in_model": aligned.only_in_model,
        "tags_only_in_data": aligned.only_in_data,
    }


def evaluate_bundle(tagger: Tagger, table: LabelTable) -> dict[str, Any]:
    """The metrics over the photos that can be read."""
    aligned = align_for_scoring(table, tagger.tags)
    readable, probs, failures = score_with_bundle(tagger, aligned.table)
    metrics = measure(probs, tagger.thresholds, replace(aligned, table=readable))
    return metrics | {"precision": tagger.precision, "unreadable_files": failures}


def score_with_bundle(tagger: Tagger, table: LabelTable) -> tuple[LabelTable, NDArray[np.float32], dict[str, str]]:
    """The readable photos, their scores for all the model's tags, and the reason for each of the others."""
    probs = np.zeros((len(table), len(tagger.tags)), dtype=np.float32)
    failures = {}
    for row, outcome in enumerate(progress_bar("Scoring", len(table), "photo", tagger.score(table.paths))):
        if isinstance(outcome, TagmendError):
            failures[row] = str(outcome)
        else:
            probs[row] = outcome
    for row in list(failures)[:_LOGGED_FAILURES]:
        log.warning("Skipped %s: %s", table.names[row], failures[row])
    check_unreadable_share(len(failures), len(table), limit=1)
    readable = np.delete(np.arange(len(table)), list(failures))
    return table.take(readable), probs[readable], {table.names[row]: reason for row, reason in failures.items()}
