"""The photos that paths on a command line stand for."""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend.images import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)


def find_photos(paths: Sequence[str]) -> Iterator[str]:
    """Each named file, and each image under each folder, once, in an order that is the same on every run."""
    for path in paths:
        if not os.path.lexists(path) and len(paths) == 1:
            raise TagmendError(f"{path} does not exist")
    folders = {Path(path).resolve() for path in paths if os.path.isdir(path)}
    files = {Path(path).parent.resolve() / Path(path).name for path in paths if not os.path.isdir(path)}
    seen: set[Path] = set()
    for path in paths:
        is_folder = os.path.isdir(path)
        real = Path(path).resolve() if is_folder else Path(path).parent.resolve() / Path(path).name
        if real not in seen:
            seen.add(real)
            yield from _walk(path, real, named=folders | files) if is_folder else [path]


def count_photos(paths: Sequence[str]) -> int:
    if count := sum(1 for _ in find_photos(paths)):
        return count
    raise TagmendError(f"found no photos in {', '.join(itertools.islice(paths, 3))}")


def _walk(folder: str, real: Path, named: set[Path]) -> Iterator[str]:
    """Leaves out what is `named` by itself, hidden names, and links to folders, which can form loops."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        logger.warning("Skipped the folder %s: %s", folder, error.strerror)
        return
    for name in names:
        path = os.path.join(folder, name)
        if name.startswith(".") or real / name in named:
            continue
        if os.path.isdir(path):
            if not os.path.islink(path):
                yield from _walk(path, real / name, named)
        elif os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES and not Path(path).is_fifo():
            yield path
