"""A table file as a LabelTable."""

import csv
from pathlib import Path

from tagmend_train.data.assemble import label_matrix
from tagmend_train.data.locate import locate_images
from tagmend_train.data.options import ReadOptions
from tagmend_train.data.table import LabelTable
from tagmend_train.data.text import read_text


def read_table(path: Path, split: str | None, options: ReadOptions) -> LabelTable:
    records = list(csv.DictReader(read_text(path, options.encoding).splitlines()))
    names = [record["image"] for record in records]
    pairs = [(row, tag) for row, record in enumerate(records) for tag in record["labels"].split(";") if tag]
    columns = {tag: column for column, tag in enumerate(sorted({tag for _, tag in pairs}))}
    labels = label_matrix(path, len(names), len(columns), [r for r, _ in pairs], [columns[t] for _, t in pairs])
    return LabelTable(names, locate_images(names, [path.parent], options.images)[0], tuple(columns), labels)
