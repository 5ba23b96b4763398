"""Tables that are already in memory: pandas DataFrames, and whatever speaks Arrow."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from tagmend.errors import TagmendError

_ROWS_AT_ONCE = 4096


class Frame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | os.PathLike[str] | Frame


def is_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def path_of(source: Source) -> Path:
    """A table in memory stands for a file in the working directory, which its image names are relative to."""
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if not hasattr(source, "__arrow_c_stream__"):
        raise TagmendError(f"Labels are a path, a pandas DataFrame or an Arrow table, not {type(source).__name__}.")
    return Path(type(source).__name__)


def column_batches(frame: Any) -> tuple[list[str], Iterator[list[Any]]]:
    """The column names, and the columns of a few thousand rows at a time: as Arrow arrays, or lists of objects."""
    import pyarrow as pa

    if not hasattr(frame, "iloc"):
        table = pa.table(frame)
        return table.column_names, (batch.columns for batch in table.to_batches(_ROWS_AT_ONCE))
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":  # it may hold the image names
        frame = frame.reset_index(allow_duplicates=True)

    def values(column: Any) -> Any:
        if column.dtype != object and column.dtype != "category":
            return pa.chunked_array(pa.array(column)).combine_chunks()
        return column.astype(object).where(column.notna(), None).tolist()  # Arrow refuses paths, sets and mixtures

    parts = (frame.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(frame), _ROWS_AT_ONCE))
    return list(map(str, frame.columns)), ([values(column) for _, column in part.items()] for part in parts)
