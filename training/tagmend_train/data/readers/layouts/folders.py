"""Photos without a label file: a folder per class, or else photos that have no tags yet."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tagmend.photos import find_photos
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS, label_matrix, splits_called
from tagmend_train.data.readers.layouts.base import WHOLE_SET, Splits
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.table import LabelTable, tidy_tag

LABEL_FILE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".json", ".jsonl", ".parquet", ".txt", ".xml")


def find(path: Path) -> Splits:
    home = Path(os.path.abspath(path))
    photos = [os.path.relpath(photo, home) for photo in find_photos([str(home)])] if home.is_dir() else []
    if not photos:
        return {}
    by_folder = _by_first_folder(photos)
    training = splits_called(TRAINING_SPLITS, by_folder)
    tests = [folder for folder in by_folder if splits_called(TEST_SPLITS, [folder])]
    # Beside bus/ and car/, a folder called train/ is a class.
    if not training or not (tests or len(by_folder) == 1):
        return {WHOLE_SET: partial(_read, home, "", photos, _is_folder_per_class(photos))}
    if not _is_folder_per_class(by_folder[training[0]]):
        return {WHOLE_SET: partial(_read, home, "", photos, False)}
    # A competition's test/ holds photos without classes, on which nothing can be scored.
    labelled = [split for split in (*training, *tests) if "" not in _by_first_folder(by_folder[split])]
    return {split: partial(_read, home, split, by_folder[split], True) for split in labelled}


def _by_first_folder(photos: Sequence[str]) -> dict[str, list[str]]:
    """Each subfolder's photos, named from there on. Those in no subfolder are under the empty name."""
    found: dict[str, list[str]] = {}
    for photo in photos:
        folder, _, inner = photo.partition(os.sep) if os.sep in photo else ("", "", photo)
        found.setdefault(folder, []).append(inner)
    return found


def _is_folder_per_class(photos: Sequence[str]) -> bool:
    folders = _by_first_folder(photos)
    return len(folders) > 1 and "" not in folders


def _read(home: Path, split: str, photos: list[str], per_class: bool, options: ReadOptions) -> LabelTable:
    root = home / split
    classes = [tidy_tag(photo.partition(os.sep)[0]) for photo in photos] if per_class else []
    column_of = {tag: column for column, tag in enumerate(sorted(set(classes)))}
    labels = label_matrix(root, len(photos), len(column_of), range(len(classes)), [column_of[tag] for tag in classes])
    if per_class:
        note = f"A folder per class: {root}. Each photo's tag is the name of its subfolder"
    else:
        note = f"Photos without labels: {root}. Subfolders are tags only if every photo lies in one of two or more"
    names = [os.path.join(split, photo) for photo in photos]
    paths = [os.path.join(home, name) for name in names]
    return LabelTable(names, paths, tuple(column_of), labels, notes=(note,), cautions=_unread_files(home))


def _unread_files(home: Path) -> tuple[str, ...]:
    files = (file for pattern in ("[!.]*", "[!.]*/[!.]*") for file in home.glob(pattern))
    unread = sorted(
        str(file.relative_to(home))
        for file in files
        if file.suffix.lower() in LABEL_FILE_SUFFIXES and file.stem.lower() not in ("tags", "readme", "license")
    )
    return (f"Files that were not read; if one holds the labels, give it as DATA: {some_of(unread)}",) if unread else ()
