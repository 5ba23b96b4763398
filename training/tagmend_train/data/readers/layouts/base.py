"""What every layout offers."""

from collections.abc import Callable, Mapping

from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.table import LabelTable

# A layout's `find(path)` gives a reader for each split there, and nothing if the path is not its own.
Splits = Mapping[str, Callable[[ReadOptions], LabelTable]]

WHOLE_SET = "all"
