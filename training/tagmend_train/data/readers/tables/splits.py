"""Which values of a split column are wanted."""

from collections.abc import Collection, Sequence
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS, choose_split, splits_called
from tagmend_train.data.readers.layouts.base import WHOLE_SET


def wanted_splits(path: Path, splits: Collection[str], wanted: str | None, defaults: Sequence[str]) -> set[str]:
    """Those that --split names, as A, A,B or `all`. Without it, every row's split must be one that is known."""
    named = sorted(set(splits) - {""})
    if wanted is not None:
        if wanted.lower() == WHOLE_SET and WHOLE_SET not in splits:
            return set(splits)
        return {choose_split(path, name.strip(), named) for name in wanted.split(",")}
    if len(splits) == 1:
        return set(splits)
    if "" in splits:
        raise TagmendError(
            f"{path}: some rows have no split, and the others have {some_of(named)}. Say where the former belong, "
            "with --blank-split train or --blank-split test."
        )
    unknown = [name for name in named if not splits_called((*TRAINING_SPLITS, *TEST_SPLITS), [name])]
    found = splits_called(defaults, named)
    training = [name for name in named if splits_called(TRAINING_SPLITS, [name])]
    if len(found) != 1 or (defaults == TRAINING_SPLITS and (unknown or len(training) > 1)):
        raise TagmendError(
            f"{path} has the splits {some_of(named)}, and it is not clear which are meant. Name one, as in "
            f"--split {(found or unknown or named)[0]}, or several as A,B, or `all`."
        )
    return set(found)
