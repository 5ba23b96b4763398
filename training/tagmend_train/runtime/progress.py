"""Progress bars, and the warnings of one call."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from tqdm import tqdm

_LOGGERS = ("tagmend", "tagmend_train", "tagmend_export")


def progress_bar(label: str, total: int, unit: str, items: Iterable[Any] | None = None, initial: int = 0) -> tqdm:
    """Shown on a terminal, and only where the log is: so by the commands' main process, and not by the Python API."""
    wanted = logging.getLogger("tagmend_train").isEnabledFor(logging.INFO)
    return tqdm(items, label, total, leave=False, unit=unit, initial=initial, disable=None if wanted else True)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gives a list that holds, after the block, what was logged as a warning inside it.

    With a handler attached, Python no longer prints them for a caller who has set up no logging.
    """
    warnings: list[str] = []
    handler = BufferingHandler(capacity=2**62)
    handler.setLevel(logging.WARNING)
    for name in _LOGGERS:
        logging.getLogger(name).addHandler(handler)
    try:
        yield warnings
    finally:
        for name in _LOGGERS:
            logging.getLogger(name).removeHandler(handler)
        warnings.extend(record.getMessage() for record in handler.buffer)
