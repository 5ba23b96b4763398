"""From image names, as people write them, to files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend.images import IMAGE_SUFFIXES
from tagmend_train.data.table import tag_key

PROBED_NAMES = 64
WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


class _Listings:
    """Finds files from one listing per folder, which is far cheaper than asking about each name."""

    def __init__(self) -> None:
        self._entries: dict[str, frozenset[str]] = {}
        self._loose: dict[str, dict[str, list[str]]] = {}

    def entries(self, folder: str) -> frozenset[str]:
        if folder not in self._entries:
            try:
                self._entries[folder] = frozenset(os.listdir(folder or "/"))
            except (OSError, ValueError):
                self._entries[folder] = frozenset()
        return self._entries[folder]

    def matches(self, path: str) -> list[str]:
        """The file itself or, failing that, those that differ only by letter case or an added extension."""
        folder, _, name = path.rpartition("/")
        entries = self.entries(folder)
        if name in entries:
            return [path]
        if not entries:
            return []
        if folder not in self._loose:
            loose = self._loose[folder] = {}
            for entry in sorted(filter(has_image_suffix, entries)):
                key = tag_key(entry)
                loose.setdefault(key, []).append(entry)
                loose.setdefault(key.rpartition(".")[0], []).append(entry)
        return [f"{folder}/{entry}" for entry in self._loose[folder].get(tag_key(name), ())]


def _join(root: str, name: str, dropped_folders: int) -> str:
    name = name.replace("\\", "/")
    if dropped_folders:
        name = name.split("/", dropped_folders)[-1]
    path = name if name.startswith("/") else f"{root}/{name}"
    return os.path.normpath(path) if "/." in path or "//" in path else path


def locate_images(names: Sequence[str], folders: Sequence[Path], images: str | None) -> tuple[list[str], str]:
    """Absolute paths, and the folder they were taken from: `images`, or whichever of `folders` holds the most."""
    if images is not None:
        folders = [Path(images).expanduser()]
        if not folders[0].is_dir():
            raise TagmendError(f"--images {images} is not a folder. Give the folder that holds the photos.")
    listings = _Listings()
    probes = names[:: max(1, len(names) // PROBED_NAMES)]

    def found(choice: tuple[str, int]) -> int:
        return len({path for name in probes for path in listings.matches(_join(choice[0], name, choice[1]))[:1]})

    # Names written on another machine start with folders that do not exist here.
    slashed = [name.replace("\\", "/") for name in probes]
    moved = images is not None or any(WINDOWS_ROOT.match(name) for name in slashed)
    depth = max((name.count("/") for name in slashed), default=0) if moved else 0
    choices = [(os.path.abspath(folder), dropped) for dropped in range(depth + 1) for folder in folders]
    root, dropped = max(choices, key=found)

    paths = []
    for name in names:
        path = _join(root, name, dropped)
        matches = listings.matches(path)
        if len(matches) > 1:
            raise TagmendError(f"The image {name!r} could be {' or '.join(matches)}. Write its full file name.")
        paths.append(matches[0] if matches else path)
    return paths, root


def list_images(folder: Path) -> list[Path]:
    """Every photo under a folder, without the hidden companions that macOS leaves."""
    return sorted(path for path in folder.rglob("[!.]*") if has_image_suffix(path.name))
