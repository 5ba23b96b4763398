"""File contents as short strings: cache keys, exact duplicates, overlap between sets."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

FILES_PER_TASK = 256  # a future per file would cost gigabytes for a million files


def content_digests(paths: Sequence[str | os.PathLike[str]]) -> list[str | None]:
    """The SHA-256 of each file, or None where it cannot be read."""
    tasks = (paths[start : start + FILES_PER_TASK] for start in range(0, len(paths), FILES_PER_TASK))
    with ThreadPoolExecutor() as pool:
        return [digest for digests in pool.map(lambda task: list(map(_digest, task)), tasks) for digest in digests]


def _digest(path: str | os.PathLike[str]) -> str | None:
    if not os.path.isfile(path):  # opening a named pipe would wait for ever
        return None
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
