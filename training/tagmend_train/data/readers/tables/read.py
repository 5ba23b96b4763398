"""A table as a LabelTable: the rows' images, splits and groups. Their tags are left to the shapes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import TRAINING_SPLITS
from tagmend_train.data.readers.layouts.base import WHOLE_SET
from tagmend_train.data.readers.locate import locate_beside
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.columns import SPLIT_TITLES, Roles, find_image_column, find_roles
from tagmend_train.data.readers.tables.doubts import check_other_columns
from tagmend_train.data.readers.tables.frames import Source
from tagmend_train.data.readers.tables.grid import Column, Grid
from tagmend_train.data.readers.tables.header import COMMENTS
from tagmend_train.data.readers.tables.rows import SAMPLE_ROWS
from tagmend_train.data.readers.tables.shapes import Images, read_column_per_tag, read_tag_names
from tagmend_train.data.readers.tables.splits import wanted_splits
from tagmend_train.data.table import LabelTable, tag_key

__all__ = ["COMMENTS", "TOTALS", "read_table", "read_with_splits", "table_splits"]

TOTALS = frozenset({"Total", "TOTAL", "total", "Total:", "Totals", "Grand Total", "Sum", "SUM"})


def read_table(
    source: Source, split: str | None, options: ReadOptions, defaults: Sequence[str] = TRAINING_SPLITS
) -> LabelTable:
    """Without `split`, the rows of the first of `defaults` that the table has."""
    return _read(*_open(source, options), split, options, defaults)[0]


def read_with_splits(source: Source, options: ReadOptions) -> tuple[LabelTable, list[str] | None]:
    """The rows of every split, and each image's split if the table has such a column."""
    grid, roles = _open(source, options)
    table, images = _read(grid, roles, WHOLE_SET, options, ())
    if roles.split is None:
        return table, None
    splits = _split_of_values(roles.split, options)
    return table, [splits[code] for code in _per_image(grid, roles.split, splits, images, "split")]


def table_splits(source: Source, options: ReadOptions) -> list[str]:
    """The names in the split column. A table without one is not read to its end."""
    titles = {column.key for column in Grid(source, options, SAMPLE_ROWS).columns}
    if titles.isdisjoint(SPLIT_TITLES) and not options.split_column and not options.blank_split:
        return []
    column = _open(source, options)[1].split
    return sorted(set(_split_of_values(column, options)) - {""}) if column else []


def _open(source: Source, options: ReadOptions) -> tuple[Grid, Roles]:
    grid = Grid(source, options)
    image = find_image_column(grid, options)
    grid.leave_out(image.per_row(TOTALS.__contains__, bool), "with a total")
    nameless = image.per_row(lambda name: not isinstance(name, str) or not name.strip(), bool)
    if nameless.any() and options.image_column is None:
        raise grid.error(
            f"the row has no image name in {image.title!r}",
            "Fill it in, or name the column that identifies the images with --image-column. "
            "Rows that are blank in that column are then left out and counted",
            grid.lines[nameless][0],
        )
    grid.leave_out(nameless, "with no image name")
    if not len(grid.lines):
        raise grid.error(f"no row has an image name in {image.title!r}", "Name another column with --image-column")
    roles = find_roles(grid, image, options)
    if grid.first_spilled_line and roles.tags != grid.columns[1:]:
        cure = "Name every column, or put quotes around a cell that holds the delimiter"
        raise grid.error("the row has more cells than the header", cure, grid.first_spilled_line)
    check_other_columns(grid, roles, options)
    return grid, roles


def _split_of_values(column: Column, options: ReadOptions) -> list[str]:
    return [tag_key(str(value)) or tag_key(options.blank_split or "") for value in column.values]


def _read(
    grid: Grid, roles: Roles, split: str | None, options: ReadOptions, defaults: Sequence[str]
) -> tuple[LabelTable, Images]:
    notes = [f"Table: {grid.path}", f"Image names: column {roles.image.title!r}"]
    rows_of = {"": np.arange(len(grid.lines))}
    if roles.split is not None:
        splits = np.array(_split_of_values(roles.split, options))
        chosen = sorted(wanted_splits(grid.path, set(splits.tolist()), split, defaults))
        rows_of = {name: np.flatnonzero((splits == name)[roles.split.codes]) for name in chosen}
        notes.append(f"Split: {some_of(chosen)}, by column {roles.split.title!r}")
    elif split not in (None, WHOLE_SET):
        raise TagmendError(f"{grid.path} has no column called split, so it has no split {split!r}. Leave out --split.")

    paths, roots = np.full(len(grid.lines), "", dtype=object), {}
    names = np.array([str(name).strip() for name in roles.image.values], dtype=object)
    for name, rows in rows_of.items():  # each split's photos may have a folder of their own
        codes, spread = np.unique(roles.image.codes[rows], return_inverse=True)
        located, roots[name] = locate_beside(grid.path, name, names[codes].tolist(), options.images)
        paths[rows] = np.array(located, dtype=object)[spread]
    number_of = {"": -1}  # by path, since `a.jpg` and `./a.jpg` are one image
    images = np.array([number_of.setdefault(path, len(number_of) - 1) for path in paths], dtype=np.int64)
    del number_of
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(images), prepend=-1))

    reading = (read_tag_names if roles.tags else read_column_per_tag)(grid, roles, images, options)
    groups = None
    if roles.group is not None:
        keys = [tag_key(str(value)) for value in roles.group.values]
        codes = _per_image(grid, roles.group, keys, images, "group")
        # An image without a group is on its own.
        groups = np.where(np.array(keys)[codes] == "", len(keys) + np.arange(len(codes)), codes)
        notes.append(f"Groups: {len(np.unique(groups)):,}, from column {roles.group.title!r}")
    left_out = grid.left_out + Counter({"of other splits": int((images < 0).sum())})
    reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in left_out.items())
    notes += reading.notes
    notes.append(f"Rows: {(images >= 0).sum():,} read, {left_out.total():,} left out{f' ({reasons})' * bool(reasons)}")
    notes.append(f"Images under {', '.join(sorted(set(roots.values())))}")
    cautions = reading.cautions
    if nameless := left_out["with no image name"]:
        cautions.append(f"Rows with no image name, which were left out: {nameless:,}")
    if unused := [column.title for column in roles.unused if column.title]:
        cautions.append(f"Columns that were not used: {some_of(unused)}")
    image_names, image_paths = names[roles.image.codes[first_rows]].tolist(), paths[first_rows].tolist()
    table = LabelTable(image_names, image_paths, reading.tags, reading.labels, groups, tuple(notes), tuple(cautions))
    return table, images


def _per_image(grid: Grid, column: Column, keys: list[str], images: Images, what: str) -> NDArray[np.int64]:
    """Each image's position in `keys`, which has an entry per value of the column. Its rows must agree, or be blank."""
    position_of = {key: position for position, key in enumerate(keys)}
    given = np.array([position_of[key] for key in keys])[column.codes]
    blank = position_of.get("", -1)
    rows = np.flatnonzero((images >= 0) & (given != blank))
    positions = np.full(images.max() + 1, blank)
    positions[images[rows]] = given[rows]
    for row in rows[positions[images[rows]] != given[rows]][:1]:
        raise TagmendError(
            f"{grid.path}, line {grid.lines[row]}: this image has another {what} further down. Give it one {what}."
        )
    return positions
