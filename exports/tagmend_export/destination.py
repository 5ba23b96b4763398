"""Where a bundle may be written, and writing it there whole or not at all."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagmend.bundle import FORMAT, MANIFEST_FILE, PRECISIONS, model_file
from tagmend.errors import TagmendError
from tagmend_export.scratch import NEW_BUNDLE, OLD_BUNDLE, scratch_beside

BUNDLE_FILES = {MANIFEST_FILE, *map(model_file, PRECISIONS)}


def check_destination(out: str | os.PathLike[str]) -> None:
    """Refuse `out` unless it is new, an empty folder, or a bundle with nothing else in it."""
    folder = Path(out).resolve()
    if folder.exists():
        names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else None
        if names is None or (names and not _has_manifest(folder)):
            raise TagmendError(f"{out} exists and is not a bundle, so it will not be replaced. Choose another --out.")
        if strangers := sorted(names - BUNDLE_FILES):
            raise TagmendError(
                f"{out} holds {strangers[0]}, which is no part of a bundle and would be lost. "
                "Move it, or choose another --out."
            )
        if os.path.ismount(folder) or folder == Path.cwd():
            raise TagmendError(f"{out} is in use as a mount point or working folder. Give --out a folder inside it.")
    parent = next(parent for parent in folder.parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise TagmendError(f"cannot write {out}: {parent} is not a writable folder. Choose another --out.")


@contextmanager
def staged(out: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty folder that takes the place of `out` if the block succeeds."""
    check_destination(out)
    folder = Path(out).resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_beside(folder) as scratch:
        new, old = scratch / NEW_BUNDLE, scratch / OLD_BUNDLE
        new.mkdir()
        yield new
        for path in new.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        check_destination(out)  # the export took a while
        with suppress(FileNotFoundError):
            folder.rename(old)
        new.rename(folder)


def _has_manifest(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / MANIFEST_FILE).read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, KeyError, TypeError):
        return False
