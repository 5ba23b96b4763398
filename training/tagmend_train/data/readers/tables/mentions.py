"""Every shape of table as one thing: for each tag, the rows that mention it and the verdicts that they give."""

from collections import Counter, defaultdict
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagmend_train.data.readers.limits import check_table_size
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Item, Scored, as_number, parse_list
from tagmend_train.data.readers.tables.columns import LIST_TITLES, Roles
from tagmend_train.data.readers.tables.grid import Grid
from tagmend_train.data.readers.tables.names import merge_spellings, read_items
from tagmend_train.data.readers.tables.separators import NAMED, Marks, choose_separator, split_at
from tagmend_train.data.readers.tables.verdicts import read_verdicts
from tagmend_train.data.table import PRESENT, tag_key

COLUMN_CURE = "Correct it, or leave the column out with --ignore-columns"


class Mentions(NamedTuple):
    rows: NDArray[np.int64]
    verdicts: NDArray[np.int8]


class Reading(NamedTuple):
    by_tag: dict[str, Mentions]
    cautions: list[str]
    separator: Marks = ()
    one_tag_per_row: bool = False


def read_mentions(grid: Grid, roles: Roles, options: ReadOptions) -> Reading:
    cells = dict.fromkeys(chain.from_iterable(column.values for column in roles.verdicts))
    meanings = read_verdicts(cells, partial(grid.where, roles.verdicts), options, COLUMN_CURE)
    verdicts = {column.title: column.per_row(meanings.__getitem__, np.int8) for column in roles.verdicts}
    if not roles.tags:
        every_row = np.arange(len(grid.lines))
        return Reading({tag: Mentions(every_row, given) for tag, given in verdicts.items()}, [])
    reading = _read_tag_names(grid, roles, options)
    if verdicts:  # a row's verdict holds for the tags that its cell gives as present
        for rows, given in reading.by_tag.values():
            np.copyto(given, verdicts[roles.verdicts[0].title][rows], where=given == PRESENT)
    return reading


def _read_tag_names(grid: Grid, roles: Roles, options: ReadOptions) -> Reading:
    cells = {cell: cell if options.literal_tags else parse_list(cell) for one in roles.tags for cell in one.values}
    texts = [cell for cell in cells.values() if isinstance(cell, str)]
    separator = _separator(grid, roles, texts, options)
    lists = [split_at(separator, cell) if isinstance(cell, str) else cell for cell in cells.values()]
    if not options.literal_tags and _are_vectors(grid, lists):
        lists = [tuple(Scored(str(at), str(value)) for at, value in enumerate(items) if value) for items in lists]
    items_in = dict(zip(cells, lists, strict=True))
    rows_of: dict[Item, list[int]] = defaultdict(list)
    for column in roles.tags:
        items_at = [items_in[cell] for cell in column.values]
        for row, code in enumerate(column.codes.tolist()):
            for item in items_at[code]:
                rows_of[item].append(row)

    def where(item: Item) -> str:
        return f"{grid.path}, line {grid.lines[rows_of[item][0]]}: {item if isinstance(item, str) else item.name!r}"

    said = read_items(rows_of, where, options)
    uses: Counter[str] = Counter()
    for item, (name, _) in said.items():
        uses[name] += len(rows_of[item])
    check_table_size(grid.path, 0, len(set(map(tag_key, uses))))
    tag_of, cautions = merge_spellings(uses, options.keep_case)
    rows, verdicts = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for item, (name, verdict) in said.items():
        rows[tag_of[name]] += rows_of[item]
        verdicts[tag_of[name]] += [verdict] * len(rows_of[item])
    by_tag = {tag: Mentions(np.array(rows[tag]), np.array(verdicts[tag], np.int8)) for tag in sorted(rows)}
    one_tag_per_row = len(roles.tags) == 1 and len(texts) == len(cells) and max(map(len, lists)) <= 1
    return Reading(by_tag, cautions, separator, one_tag_per_row)


def _separator(grid: Grid, roles: Roles, texts: list[str], options: ReadOptions) -> Marks:
    if options.tag_separator is not None:
        return NAMED.get(options.tag_separator or "none", (options.tag_separator,))
    if grid.header.titles[:3] == ["image", "labels", "error"]:
        return (";",)  # as `tagmend tag` writes them
    if grid.first_spilled_line and grid.delimiter != " ":
        delimiter = grid.delimiter or "\t"
        if any(mark in text for mark in ";|\t,".partition(delimiter)[0] for text in texts):
            problem = "the row has more cells than the header, while other tags are separated in another way"
            raise grid.error(problem, "Put quotes around the tags, and use one separator", grid.first_spilled_line)
        return (delimiter,)
    first, images = roles.tags[0], len(roles.image.values)
    # Label Studio writes several choices as a list, and a single one as it is.
    one_per_cell = len(roles.tags) > 1 or any(str(value).startswith('{"choices"') for value in first.sample())
    if first.key not in LIST_TITLES and grid.header.row:
        # A few repeated images are slips in a list; many make it a row per image and tag.
        pairs = roles.image.codes.astype(np.int64) * len(first.values) + first.codes
        one_per_cell |= bool(roles.verdicts) or (images < len(pairs) and images <= 0.9 * len(np.unique(pairs)))
    return choose_separator(texts, one_per_cell, partial(grid.where, roles.tags))


def _are_vectors(grid: Grid, lists: list[tuple[Item, ...]]) -> bool:
    """As [1, 0, 1], with a place for each tag. A list of class numbers has other numbers, and none twice."""
    filled = list(filter(any, lists))
    numbers = (as_number({"True": "1", "False": "0"}.get(str(item), item)) for item in chain.from_iterable(filled))
    if not filled or not all(number is not None and -1 <= number <= 1 for number in numbers):
        return False
    shortest, longest = min(map(len, filled)), max(map(len, filled))
    if shortest < longest > 2:
        raise grid.error(f"the lists of 0 and 1 have from {shortest} to {longest} places", "Give each the same")
    return shortest > 2 or (shortest == 2 and len(filled) > 1)
