"""From image names, as people write them, to files."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend.images import IMAGE_SUFFIXES
from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS
from tagmend_train.data.table import tag_key

PROBED_NAMES = 64
WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


class _Folder:
    """One listing, which is far cheaper than asking the file system about each name."""

    def __init__(self, path: str, entries: Iterable[str]) -> None:
        self.path = path
        self.entries = frozenset(entries)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for entry in sorted(self.entries):
            if has_image_suffix(entry):
                key = tag_key(entry)
                found.setdefault(key, []).append(entry)
                found.setdefault(key.rpartition(".")[0], []).append(entry)
        return found

    @cached_property
    def others(self) -> dict[str, str]:
        """The paths of what is no photo, by loose name."""
        return {tag_key(entry): f"{self.path}/{entry}" for entry in sorted(self.entries) if not has_image_suffix(entry)}

    def matches(self, name: str) -> list[str]:
        """The entry itself or, failing that, those that differ only by letter case or an added extension."""
        if name in self.entries and (has_image_suffix(name) or os.path.isfile(f"{self.path}/{name}")):
            return [f"{self.path}/{name}"]
        if not self.entries:
            return []
        loose = self._by_loose_name.get(tag_key(name), ())
        closest = [entry for entry in loose if entry.startswith(name)] or loose
        return [f"{self.path}/{entry}" for entry in closest]


class _Listings:
    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = {}
        self._missing = _Folder("", ())

    def matches(self, path: str) -> list[str]:
        folder, _, name = path.rpartition("/")
        return self._folder(folder).matches(name)

    def _folder(self, folder: str) -> _Folder:
        if folder not in self._folders:
            self._folders[folder] = self._missing  # ends a circle of broken links
            self._folders[folder] = self._list(folder)
        return self._folders[folder]

    def _list(self, folder: str) -> _Folder:
        try:
            return _Folder(folder, os.listdir(folder or "/"))
        except FileNotFoundError:  # Windows let the user write it in another letter case
            above, _, name = folder.rpartition("/")
            respelled = self._folder(above).others.get(tag_key(name)) if name else None
            return self._folder(respelled) if respelled else self._missing
        except (OSError, ValueError):
            return self._missing


def _join(root: str, name: str, dropped_folders: int) -> str:
    name = name.replace("\\", "/")
    if dropped_folders:
        name = name.split("/", dropped_folders)[-1]
    path = name if name.startswith("/") else f"{root}/{name}"
    return os.path.normpath(path) if "/." in path or "//" in path else path


def locate_beside(file: Path, split: str, names: Sequence[str], images: str | Path | None) -> tuple[list[str], str]:
    """For a table: beside it, or in the folder of its split, which `split` or else the table's name tells."""
    home = file.absolute().parent
    kind = _kind_of_split(split) or _kind_of_split(file.stem)
    subfolders = [folder for base in (home, home / "images") for folder in _split_folders(base)]
    own = [folder for folder in subfolders if _kind_of_split(folder.name) == kind]
    usual = [home, *own, home / "images", home / file.stem, home / "images" / file.stem]
    # Test rows are often taken from a competition's train/, but never the other way round.
    others = [folder for folder in subfolders if kind is None or _kind_of_split(folder.name) == "train"]
    return locate_images(names, usual, images, others)


def _kind_of_split(name: str) -> str | None:
    """`train`, `val` or `test`, for names such as val_labels, Validation and test2017."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    splits = [word for word in words if word in (*TRAINING_SPLITS, *TEST_SPLITS)]
    return next((kind for word in splits for kind in ("train", "val", "test") if word.startswith(kind)), None)


def _split_folders(base: Path) -> list[Path]:
    try:
        return sorted(base / entry.name for entry in os.scandir(base) if entry.is_dir() and _kind_of_split(entry.name))
    except OSError:
        return []


def locate_images(
    names: Sequence[str], folders: Sequence[Path], images: str | Path | None, last_resorts: Sequence[Path] = ()
) -> tuple[list[str], str]:
    """Absolute paths, and the folder they were taken from: `images`, or whichever of `folders` holds the most.

    If those hold none, it is the one of `last_resorts` that holds more than the others.
    """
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
    if images is None and not found((root, dropped)):
        choices = [(os.path.abspath(folder), dropped) for dropped in range(depth + 1) for folder in last_resorts]
        counts = {choice: count for choice in choices if (count := found(choice))}
        best = [choice for choice, count in counts.items() if count == max(counts.values())]
        if len(rivals := sorted({folder for folder, _ in best})) > 1:
            raise TagmendError(f"The photos could be those in {' or in '.join(rivals)}. Name the folder with --images.")
        root, dropped = best[0] if best else (root, dropped)
    if dropped:
        _check_still_distinct(names, root, dropped)

    paths = []
    for name in names:
        path = _join(root, name, dropped)
        matches = listings.matches(path)
        if len(matches) > 1:
            raise TagmendError(f"The image {name!r} could be {' or '.join(matches)}. Write its full file name.")
        paths.append(matches[0] if matches else path)
    return paths, root


def _check_still_distinct(names: Sequence[str], root: str, dropped_folders: int) -> None:
    first_name: dict[str, str] = {}
    for name in names:
        other = first_name.setdefault(_join(root, name, dropped_folders).casefold(), name)
        if _join(root, other, 0).casefold() != _join(root, name, 0).casefold():
            raise TagmendError(
                f"{other!r} and {name!r} would be one photo in {root}, which lacks their folders. "
                "Name the folder that holds those folders with --images."
            )


def list_images(folder: Path) -> list[Path]:
    """Every photo under a folder, without the hidden companions that macOS leaves."""
    return sorted(path for path in folder.rglob("[!.]*") if has_image_suffix(path.name))
