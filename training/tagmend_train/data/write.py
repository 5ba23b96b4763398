"""A LabelTable as a CSV file that reads back the same."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.read import Table
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN, LabelTable
from tagmend_train.runtime.files import write_table

_VERDICTS = {PRESENT: "1", ABSENT: "0", UNKNOWN: ""}


def write_labels(table: LabelTable, path: Path, splits: Sequence[str] | None = None) -> None:
    """As tag lists where those hold everything; with unknown labels or odd names, as a column per tag."""
    path.parent.mkdir(parents=True, exist_ok=True)
    home = path.absolute().parent
    names = [os.path.relpath(file, home) if Path(file).is_relative_to(home) else file for file in table.paths]
    facts = {"group": table.groups, "split": splits}
    extras = [[title, *values] for title, values in facts.items() if values is not None]
    with tempfile.TemporaryDirectory(dir=home) as folder:
        draft = Path(folder, path.name)
        for shape in (_tag_lists, _tag_columns, _pairs):
            write_table(draft, ([*row, *(column[owner] for column in extras)] for owner, row in shape(table, names)))
            if _reads_back(draft, table):
                draft.replace(path)
                return
    raise TagmendError(
        f"Cannot write {path} so that it reads back the same: look for tags that differ only in letter case. "
        "Training takes the corrections directly, with --corrections."
    )


Rows = Iterator[tuple[int, list[str]]]  # each with its image's number, from 1; the header's is 0


def _tag_lists(table: LabelTable, names: list[str]) -> Rows:
    yield 0, ["image", "labels"]
    for number, (name, labels) in enumerate(zip(names, table.labels, strict=True), start=1):
        yield number, [name, ";".join(table.tags[column] for column in np.flatnonzero(labels == PRESENT))]


def _tag_columns(table: LabelTable, names: list[str]) -> Rows:
    yield 0, ["image", *table.tags]
    for number, (name, labels) in enumerate(zip(names, table.labels, strict=True), start=1):
        yield number, [name, *map(_VERDICTS.__getitem__, labels.tolist())]


def _pairs(table: LabelTable, names: list[str]) -> Rows:
    """For tags that would be taken for a column's title, such as `group`."""
    yield 0, ["image", "tag", "verdict"]
    for number, (name, labels) in enumerate(zip(names, table.labels, strict=True), start=1):
        for tag, label in zip(table.tags, labels.tolist(), strict=True):
            yield number, [name, tag, _VERDICTS[label]]


def _reads_back(draft: Path, table: LabelTable) -> bool:
    try:
        read, _ = Table(draft, ReadOptions()).every_row()
    except TagmendError:
        return False
    return set(read.tags) == set(table.tags) and np.array_equal(read.with_tags(table.tags).labels, table.labels)
