"""The steps that readers share on the way to a LabelTable."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.limits import check_table_size
from tagmend_train.data.table import ABSENT, PRESENT, Labels

TRAINING_SPLITS = ("trainval", "train", "training")
TEST_SPLITS = ("test", "testing", "val", "valid", "validation", "dev")


def label_matrix(source: Path, images: int, tags: int, rows: ArrayLike = (), columns: ArrayLike = ()) -> Labels:
    """PRESENT at the given cells and ABSENT elsewhere."""
    check_table_size(source, images, tags)
    labels = np.full((images, tags), ABSENT, dtype=np.int8)
    labels[np.asarray(rows, dtype=np.int64), np.asarray(columns, dtype=np.int64)] = PRESENT
    return labels


def splits_called(words: Sequence[str], available: Collection[str]) -> list[str]:
    """The splits named by the first word that names any, in any letter case and with or without a year."""
    for word in map(str.lower, words):
        if found := sorted(
            split for split in available if word in (split.lower(), split.lower().rstrip("0123456789_"))
        ):
            return found
    return []


def choose_split(source: Path, wanted: str | None, available: Collection[str]) -> str:
    if wanted in available:
        return str(wanted)
    found = splits_called([wanted] if wanted else TRAINING_SPLITS, available)
    if not found and not wanted:
        found = list(available)
    if len(found) == 1:
        return found[0]
    problem = f"no split {wanted!r}" if wanted and not found else "several splits that could be meant"
    raise TagmendError(f"{source} has {problem}. Choose one of {some_of(sorted(available))} with --split.")
