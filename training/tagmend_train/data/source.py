"""From the DATA argument (a label file, a data set folder or a known name) to a LabelTable."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.data.assemble import TEST_SPLITS, TRAINING_SPLITS, choose_split, splits_called
from tagmend_train.data.layouts import coco, hvecs, mirflickr, voc, yolo
from tagmend_train.data.layouts.base import Splits
from tagmend_train.data.named import NAMED_SETS, read_named
from tagmend_train.data.options import ReadOptions, add_read_arguments, read_options
from tagmend_train.data.table import LabelTable
from tagmend_train.data.tables.read import read_table

__all__ = ["ReadOptions", "add_read_arguments", "default_test_split", "read_labels", "read_options", "split_names"]

LAYOUTS = (coco.find, hvecs.find, mirflickr.find, voc.find, yolo.find)
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
NO_OPTIONS = ReadOptions()


def read_labels(data: str, split: str | None = None, options: ReadOptions = NO_OPTIONS) -> LabelTable:
    """The labels of one split of DATA, by default its training split."""
    path = Path(data).expanduser()
    with _file_errors(), _no_cycle_search():
        if data in NAMED_SETS:
            table = read_named(data, split, _with_local_copy(path, options))
        elif splits := _find_splits(path):
            table = splits[choose_split(path, split, splits)](options)
        else:
            table = read_table(_single_table(path), split, options)
    if not len(table):
        raise TagmendError(f"{data} lists no images{f' in the split {split!r}' if split else ''}. Check the path.")
    return table


def split_names(data: str) -> list[str]:
    """The splits of a named data set or a layout, found without reading or fetching its labels."""
    with _file_errors():
        return list(NAMED_SETS[data].archives if data in NAMED_SETS else _find_splits(Path(data).expanduser()))


def default_test_split(data: str) -> str | None:
    """The split that goes with the default training split for testing, if DATA has one."""
    splits = split_names(data)
    training = splits_called(TRAINING_SPLITS, splits)
    tests = splits_called(TEST_SPLITS[:1] if training == ["trainval"] else TEST_SPLITS, splits)
    return tests[0] if len(training) == len(tests) == 1 else None


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else f"the labels: {error}"
        raise TagmendError(f"Cannot read {cause}. Check that the data is complete and readable.") from error


@contextmanager
def _no_cycle_search() -> Iterator[None]:
    """The garbage collector would go over the rows again and again, and make the time grow faster than the file."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _with_local_copy(path: Path, options: ReadOptions) -> ReadOptions:
    """A folder called `coco2014` in the working directory is that data set, and saves the download."""
    is_copy = options.data_dir is None and path.is_dir() and NAMED_SETS[path.name].splits_in(path)
    return replace(options, data_dir=str(path)) if is_copy else options


def _find_splits(path: Path) -> Splits:
    if not path.exists():
        raise TagmendError(
            f"There is no {path}. Give a label file, a data set folder, or one of {', '.join(NAMED_SETS)}."
        )
    for find in LAYOUTS:
        if splits := find(path):
            return splits
    # A folder with train.csv and test.csv
    tables = {file.stem: file for file in _tables_in(path)}
    if len(tables) > 1 and splits_called(TRAINING_SPLITS, tables):
        return {split: partial(read_table, file, None) for split, file in tables.items()}
    return {}


def _tables_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.~]*")) if file.suffix.lower() in TABLE_SUFFIXES]


def _single_table(path: Path) -> Path:
    tables = _tables_in(path) if path.is_dir() else [path]
    if len(tables) > 1:
        raise TagmendError(f"{path} holds several tables. Give one of {', '.join(map(str, tables))}.")
    if not tables:
        raise TagmendError(
            f"{path} holds no label table, and no COCO, VOC, YOLO, MIR-FLICKR, IAPRTC-12 or ESPGame labels. "
            "Give the label file itself."
        )
    return tables[0]
