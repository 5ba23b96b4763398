"""What every layout offers."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tagmend_train.data.options import ReadOptions
from tagmend_train.data.table import LabelTable

# A layout's `find(path)` gives a reader for each split that it recognises there, and nothing if the path is not its own.
Splits = Mapping[str, Callable[[ReadOptions], LabelTable]]

ONLY_SPLIT = "all"


def first_folder(root: Path, *patterns: str) -> Path | None:
    return next((path for pattern in patterns for path in sorted(root.glob(pattern)) if path.is_dir()), None)
