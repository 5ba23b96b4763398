"""A table file as a LabelTable: the rows' images, groups and splits. Their tags are left to the shapes."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import TRAINING_SPLITS, choose_split, splits_called
from tagmend_train.data.readers.locate import locate_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.columns import Columns, find_columns
from tagmend_train.data.readers.tables.frames import Source, path_of
from tagmend_train.data.readers.tables.rows import SAMPLE_ROWS, Cell, Row, is_filled, read_rows
from tagmend_train.data.readers.tables.shapes import ColumnPerTag, Entries, TagNames
from tagmend_train.data.table import LabelTable, tag_key

COMMENTS = ("# ", "```")
TOTALS = frozenset({"Total", "TOTAL", "total", "Total:", "Totals", "Grand Total", "Sum", "SUM"})


def read_table(source: Source, split: str | None, options: ReadOptions) -> LabelTable:
    path = path_of(source)
    rows, delimiter = read_rows(source, options)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise TagmendError(f"{path} is empty. A label file has a header such as image,labels and a row per image.")
    columns = find_columns(path, sample, options)
    if split is not None and columns.split is None:
        raise TagmendError(f"{path} has no column called split, so it has no split {split!r}. Leave out --split.")
    shape = (TagNames if columns.tags else ColumnPerTag)(path, columns, options)

    names, lines = [], []
    next_check = 2**15
    facts: dict[int, list[str]] = {column: [] for column in (columns.group, columns.split) if column is not None}
    for line, cells in _regular(path, chain(sample[columns.first_row :], rows), columns, delimiter, shape):
        name = cells[columns.image]
        if not isinstance(name, str) or not (name := name.strip()):
            raise TagmendError(f"{path}, line {line}: the row has no image name. Fill it in or remove the row.")
        names.append(name)
        lines.append(line)
        shape.add(line, cells)
        if len(names) == next_check:  # so that a column of captions is refused without reading on
            shape.check_size(len(names), len(set(names)))
            next_check *= 2
        for column, values in facts.items():
            values.append(tag_key(str(cells[column])))

    notes = [f"Table: {path}", f"Image names: column {columns.header[columns.image]!r}"]
    kept = np.arange(len(names))
    if columns.split is not None:
        kept, chosen = _rows_of_split(path, facts[columns.split], split)
        notes.append(f"Rows: {chosen}, by column {columns.header[columns.split]!r}")
        names = [names[row] for row in kept]
    home = path.absolute().parent
    folders = [home, home / "images", home / path.stem, home / "images" / path.stem, home / "train", home / "train-jpg"]
    paths, root = locate_images(names, folders, options.images)

    image_of: dict[str, int] = {}  # by path, since `a.jpg` and `./a.jpg` are one image
    images = np.array([image_of.setdefault(image, len(image_of)) for image in paths], dtype=np.int64)
    entries = Entries(kept, images, np.array(lines)[kept], len(image_of))
    tags, labels = shape.finish(entries)
    groups = None
    if columns.group is not None:
        groups = _groups(path, [facts[columns.group][row] for row in kept], entries)
        notes.append(f"Groups: {len(np.unique(groups)):,}, from column {columns.header[columns.group]!r}")
    if len(image_of) < len(names):
        names = [names[row] for row in entries.first_rows()]
    notes += [*shape.notes, f"Images under {root}"]
    if unused := columns.unused():
        shape.cautions.append(f"Columns that were not used: {some_of(unused)}")
    return LabelTable(names, list(image_of), tags, labels, groups, tuple(notes), tuple(shape.cautions))


def _regular(
    path: Path, rows: Iterator[Row], columns: Columns, delimiter: str | None, shape: TagNames | ColumnPerTag
) -> Iterator[Row]:
    """Rows as wide as the header, without comments, totals and repeated headers."""
    width = len(columns.header)
    image_title = columns.header_row[columns.image] if columns.header_row else None
    for line, cells in rows:
        if delimiter and str(cells[0]).startswith(COMMENTS):
            continue
        if len(cells) != width:
            extra = [str(cell) for cell in cells[width:] if is_filled(cell)]
            cells = _with_spilled(path, line, cells, extra, columns, delimiter, shape) if extra else cells
            cells = [*cells[:width], *[""] * (width - len(cells))]
        name = cells[columns.image]
        if name not in TOTALS and (name != image_title or list(cells) != list(columns.header_row or ())[:width]):
            yield line, cells


def _with_spilled(
    path: Path,
    line: int,
    cells: Sequence[Cell],
    extra: list[str],
    columns: Columns,
    delimiter: str | None,
    shape: TagNames | ColumnPerTag,
) -> list[Cell]:
    """In `a.jpg,dog,cat` under `image,labels`, the tags have spilled out of the last column."""
    if not isinstance(shape, TagNames) or (len(columns.header), columns.tags) != (2, [1]):
        raise TagmendError(
            f"{path}, line {line}: {extra[0]!r} stands beyond the header's {len(columns.header)} columns. "
            "Name that column, or put quotes around a cell that holds the delimiter."
        )
    shape.spilled = shape.spilled or (line, delimiter or "\t")
    return [cells[0], (delimiter or "\t").join([str(cells[1]), *extra])]


def _rows_of_split(path: Path, splits: list[str], wanted: str | None) -> tuple[NDArray[np.int64], str]:
    if wanted is None and not splits_called(TRAINING_SPLITS, set(splits)):
        return np.arange(len(splits)), "every split"
    chosen = choose_split(path, wanted, set(splits))
    return np.flatnonzero([split == chosen for split in splits]), f"split {chosen!r}"


def _groups(path: Path, values: list[str], entries: Entries) -> NDArray[np.int64]:
    numbers = {"": -1}
    given = np.array([numbers.setdefault(value, len(numbers) - 1) for value in values], dtype=np.int64)
    groups = np.arange(entries.image_count) + len(numbers)  # an image without a group is on its own
    named = given >= 0
    groups[entries.images[named]] = given[named]
    if len(clashes := np.flatnonzero(named & (groups[entries.images] != given))):
        raise TagmendError(
            f"{path}, line {entries.lines[clashes[0]]}: this image has another group further down. Give it one group."
        )
    return groups
