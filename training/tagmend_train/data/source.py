"""From the DATA argument (a label file, a data set folder or a known name) to a LabelTable."""

from pathlib import Path

from tagmend_train.data.assemble import TEST_SPLITS, choose_split, splits_called
from tagmend_train.data.layouts import coco, voc
from tagmend_train.data.options import ReadOptions, add_read_arguments, read_options
from tagmend_train.data.table import LabelTable
from tagmend_train.data.tables.read import read_table

__all__ = ["ReadOptions", "add_read_arguments", "default_test_split", "read_labels", "read_options"]


def read_labels(data: str, split: str | None = None, options: ReadOptions = ReadOptions()) -> LabelTable:
    path = Path(data).expanduser()
    if splits := coco.find(path) or voc.find(path):
        return splits[choose_split(path, split, splits)](options)
    return read_table(path, split, options)


def default_test_split(data: str) -> str | None:
    path = Path(data).expanduser()
    return next(iter(splits_called(TEST_SPLITS, coco.find(path) or voc.find(path))), None)
