"""Guillaumin's annotation files for IAPRTC-12 and ESPGame: a dictionary, an image list and a binary matrix."""

from functools import partial
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import Splits
from tagmend_train.data.readers.limits import check_file_size
from tagmend_train.data.readers.locate import locate_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.text import read_lines
from tagmend_train.data.table import LabelTable, tidy_tag

ENDING = "_annot.hvecs"


def find(path: Path) -> Splits:
    files = [file for file in (path, *sorted(path.glob(f"[!.]*{ENDING}"))) if file.name.endswith(ENDING)]
    parts = {file: file.name.removesuffix(ENDING).rpartition("_") for file in files}
    if len({name for name, _, _ in parts.values()}) > 1:
        raise TagmendError(f"{path} holds several data sets. Give one of {', '.join(map(str, files))}.")
    return {split: partial(_read, file, name, split) for file, (name, _, split) in parts.items()}


def _read(file: Path, name: str, split: str, options: ReadOptions) -> LabelTable:
    dictionary, listing = file.with_name(f"{name}_dictionary.txt"), file.with_name(f"{name}_{split}_list.txt")
    tags = tuple(tidy_tag(line) for _, line in read_lines(dictionary, options.encoding))
    names = [line for _, line in read_lines(listing, options.encoding)]
    check_file_size(file, file.stat().st_size)
    values = np.fromfile(file, dtype="<u2")  # each row is its length, then that many values
    if values.size != len(names) * (len(tags) + 1) or (values[:: len(tags) + 1] != len(tags)).any():
        raise TagmendError(
            f"{file} does not hold {len(names):,} rows of {len(tags):,} values, as {listing.name} and "
            f"{dictionary.name} imply. Take all three from the same download."
        )
    present = np.nonzero(values.reshape(len(names), len(tags) + 1)[:, 1:])
    home = file.parent
    paths, root = locate_images(names, [home, home / "images", home / name, home / name / "images"], options.images)
    labels = label_matrix(file, len(names), len(tags), *present)
    return LabelTable(names, paths, tags, labels, notes=(f"Guillaumin annotations: {file}", f"Images under {root}"))
