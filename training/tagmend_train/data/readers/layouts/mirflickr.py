"""MIR-FLICKR 25k: a file of image numbers per concept."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import WHOLE_SET, Splits
from tagmend_train.data.readers.locate import locate_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.text import read_lines
from tagmend_train.data.table import LabelTable

IMAGES, TEST_IMAGES = 25_000, 1_700


def find(path: Path) -> Splits:
    for folder in (
        path,
        path / "annotations",
        path / "mirflickr25k_annotations_v080",
        path / "mirflickr25k_annotations",
    ):
        if (folder / "plant_life.txt").is_file() and (folder / "structures.txt").is_file():
            return {split: partial(_read, folder, split) for split in (WHOLE_SET, "train", "test")}
    return {}


def _read(folder: Path, split: str, options: ReadOptions) -> LabelTable:
    files = [file for file in sorted(folder.glob("[!.]*.txt")) if not file.stem.lower().startswith("readme")]
    rows, columns = [], []
    for column, file in enumerate(files):
        for number, line in read_lines(file, options.encoding):
            if not (line.isdecimal() and 1 <= int(line) <= IMAGES):
                raise TagmendError(
                    f"{file}, line {number}: {line!r} is not an image number from 1 to {IMAGES}. "
                    "Correct it, or move the file away if it is no concept list."
                )
            rows.append(int(line) - 1)
            columns.append(column)
    names = [f"im{number}.jpg" for number in range(1, IMAGES + 1)]
    homes = (folder, folder.absolute().parent)
    folders = [home / inner for home in homes for inner in ("mirflickr", "mirflickr25k/mirflickr", "")]
    paths, root = locate_images(names, folders, options.images)
    labels = label_matrix(folder, IMAGES, len(files), rows, columns)
    notes = (f"MIR-FLICKR concept lists, split {split}: {folder}", f"Images under {root}")
    table = LabelTable(names, paths, tuple(file.stem for file in files), labels, notes=notes)
    if split == WHOLE_SET:
        return table
    # The papers do not publish their indices. A hash, unlike a random generator, never changes with a library.
    order = np.argsort([hashlib.sha256(name.encode()).hexdigest() for name in names])
    return table.take(np.sort(order[:TEST_IMAGES] if split == "test" else order[TEST_IMAGES:]))
