"""The label matrix, from either shape of table: a column per tag, or columns that name tags."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.columns import Roles
from tagmend_train.data.readers.tables.doubts import check_no_verdict_is_unused
from tagmend_train.data.readers.tables.grid import Grid
from tagmend_train.data.readers.tables.taglists import find_mentions, merge_spellings
from tagmend_train.data.readers.tables.verdicts import read_verdicts
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN, Labels

Images = NDArray[np.int64]  # per row, the number of its image, or -1 in a row of another split


class Reading(NamedTuple):
    tags: tuple[str, ...]
    labels: Labels
    notes: list[str]
    cautions: list[str]


def read_column_per_tag(grid: Grid, roles: Roles, images: Images, options: ReadOptions) -> Reading:
    tags = tuple(column.title for column in roles.verdicts)
    labels = label_matrix(grid.path, images.max() + 1, len(tags))
    rows = np.flatnonzero(images >= 0)
    given = _verdict_columns(grid, roles, options)
    for at, verdicts in enumerate(given):
        if len(rows) == len(labels):
            labels[:, at] = verdicts[rows]
        else:
            labels[:, at] = UNKNOWN
            _combine(grid, labels, tags, rows, images, np.full(len(rows), at), verdicts[rows])
    cautions = _repeats(grid, images)
    if options.blank is None and ABSENT not in labels and UNKNOWN in labels and PRESENT in labels:
        cautions.append("No tag is ever marked absent. If a blank means absent, pass --blank absent.")
    return Reading(tags, labels, [f"Shape: one column per tag; a blank is {options.blank or 'unknown'}"], cautions)


def read_tag_names(grid: Grid, roles: Roles, images: Images, options: ReadOptions) -> Reading:
    mentions = find_mentions(grid, roles, options)
    check_no_verdict_is_unused(grid, roles, mentions.one_per_row)
    kept = (images[mentions.rows] >= 0) & np.array(list(map(bool, mentions.names)), dtype=bool)[mentions.spellings]
    rows, spellings = mentions.rows[kept], mentions.spellings[kept]
    uses: Counter[str] = Counter()
    for name, times in zip(mentions.names, np.bincount(spellings).tolist(), strict=False):
        uses[name] += times
    tag_of, cautions = merge_spellings(+uses, options.keep_case)
    column_of = {tag: column for column, tag in enumerate(sorted(set(tag_of.values())))}
    labels = label_matrix(grid.path, images.max() + 1, len(column_of))
    columns = np.array([column_of.get(tag_of.get(name, ""), 0) for name in mentions.names], dtype=np.int64)[spellings]

    given, shape = mentions.verdicts[spellings], "a tag list per image"
    if roles.verdicts:
        given = np.where(given == PRESENT, _verdict_columns(grid, roles, options)[0][rows], given)
        # A file that spells out its negatives has said nothing about the pairs that it leaves out.
        unlisted = options.blank or ("unknown" if ABSENT in given else "absent")
        labels.fill(UNKNOWN if unlisted == "unknown" else ABSENT)
        shape = f"one row per image and tag, verdict in {roles.verdicts[0].title!r}; an unlisted pair is {unlisted}"
    elif mentions.one_per_row and len(labels) < (images >= 0).sum():
        shape = "one row per image and tag"
    else:
        cautions += _repeats(grid, images)
    labels[images[rows], columns] = UNKNOWN
    _combine(grid, labels, tuple(column_of), rows, images, columns, given)
    titles = ", ".join(repr(column.title) for column in roles.tags)
    how = f", separated by {' or '.join(map(repr, mentions.separator))}" if mentions.separator else ""
    return Reading(tuple(column_of), labels, [f"Tags: column {titles}{how}", f"Shape: {shape}"], cautions)


def _verdict_columns(grid: Grid, roles: Roles, options: ReadOptions) -> list[NDArray[np.int8]]:
    cells = dict.fromkeys(chain.from_iterable(column.values for column in roles.verdicts))
    meanings = read_verdicts(cells, lambda cell: grid.where(roles.verdicts, cell), options)
    return [column.per_row(meanings.__getitem__, np.int8) for column in roles.verdicts]


def _combine(
    grid: Grid, labels: Labels, tags: tuple[str, ...], rows: NDArray, images: Images, columns: NDArray, given: NDArray
) -> None:
    """Enters what each of `rows` says of a tag. A known verdict outweighs an unknown one."""
    pairs = (images[rows], columns)
    np.maximum.at(labels, pairs, given)
    for clash in np.flatnonzero((given == ABSENT) & (labels[pairs] == PRESENT))[:1]:
        raise TagmendError(
            f"{grid.path}, line {grid.lines[rows[clash]]}: {tags[columns[clash]]!r} is absent here, but another row "
            "has it present for the same image. Keep one of the two, or leave both blank."
        )


def _repeats(grid: Grid, images: Images) -> list[str]:
    # Images are numbered as they first appear.
    lines = grid.lines[1:][(images[1:] >= 0) & (images[1:] <= np.maximum.accumulate(images)[:-1])]
    return [
        f"Rows that repeat an image, whose tags were combined: {len(lines):,}, the first on line {line}"
        for line in lines[:1]
    ]
