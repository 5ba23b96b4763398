"""Writing a file so that a crash leaves the old one or the new one, never a part."""

import csv
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tagmend.errors import TagmendError
from tagmend.spreadsheet import escape_cell


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to fill, which then takes the place of `path`."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise TagmendError(
            f"The disk is full: cannot write {path}. What was saved before is intact; free some space and run again "
            "(a training run continues with --resume)."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_cell(value)
    return f"{value:.6g}" if isinstance(value, float) else value
