"""From the DATA argument (a label file or table, a data set folder or a known name) to a LabelTable."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS, choose_split, splits_called
from tagmend_train.data.readers.layouts import coco, folders, hvecs, mirflickr, voc, yolo
from tagmend_train.data.readers.layouts.base import Splits
from tagmend_train.data.readers.named import NAMED_SETS, read_named
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.frames import Source, is_file, path_of
from tagmend_train.data.readers.tables.read import read_table
from tagmend_train.data.table import LabelTable

LAYOUTS = (coco.find, hvecs.find, mirflickr.find, voc.find, yolo.find)
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
NO_OPTIONS = ReadOptions()

Data = Source | LabelTable


def read_labels(data: Data, split: str | None = None, options: ReadOptions = NO_OPTIONS) -> LabelTable:
    """The labels of one split of DATA, by default its training split."""
    if isinstance(data, LabelTable):
        return data
    path = path_of(data)
    with _file_errors(), _no_cycle_search():
        if not is_file(data):
            table = read_table(data, split, options)
        elif data in NAMED_SETS:
            table = read_named(str(data), split, _with_local_copy(path, options))
        elif splits := _find_splits(path):
            table = splits[choose_split(path, split, splits)](options)
        else:
            table = read_table(_single_table(path), split, options)
    if not len(table):
        raise TagmendError(f"{path} lists no images{f' in the split {split!r}' if split else ''}. Check the path.")
    return table


def name_of(data: Data) -> str:
    """For naming what comes of it."""
    return "labels" if isinstance(data, LabelTable) else str(path_of(data))


def split_names(data: Data) -> list[str]:
    """The splits of a named data set or a layout, found without reading or fetching its labels."""
    if isinstance(data, LabelTable) or not is_file(data):
        return []
    with _file_errors():
        return list(NAMED_SETS[str(data)].archives if data in NAMED_SETS else _find_splits(path_of(data)))


def default_test_split(data: Data) -> str | None:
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
    return {} if tables else folders.find(path)


def _tables_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.~]*")) if file.suffix.lower() in TABLE_SUFFIXES]


def _single_table(path: Path) -> Path:
    tables = _tables_in(path) if path.is_dir() else [path]
    if len(tables) > 1:
        raise TagmendError(f"{path} holds several tables. Give one of {', '.join(map(str, tables))}.")
    if not tables:
        raise TagmendError(
            f"{path} holds no label table, no photos, and no COCO, VOC, YOLO, MIR-FLICKR, IAPRTC-12 or ESPGame labels. "
            "Give the label file itself."
        )
    return tables[0]
