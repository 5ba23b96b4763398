"""The check that a reading explains its table: no column that it leaves unused could change the result."""

import re
import shlex
from pathlib import PureWindowsPath

from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS, splits_called
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import as_number
from tagmend_train.data.readers.tables.columns import COUNTER_TITLES, SCORE_TITLES, Roles, holds_photos, holds_scores
from tagmend_train.data.readers.tables.grid import Column, Grid
from tagmend_train.data.readers.tables.mentions import Reading
from tagmend_train.data.readers.tables.verdicts import MIN_SCORE_CURE, parse_review
from tagmend_train.data.table import ABSENT, PRESENT

MOST_SPLITS = 6  # with more values, it is a column of words that happens to have "train" and "test"
LISTS_OF_SCORES = ("scores", "confidences", "probabilities", "probs")
JUDGING_TITLES = re.compile("accept|approv|reject|valid|correct|verdict|present|confidence")


def check_unused_columns(grid: Grid, roles: Roles, reading: Reading, options: ReadOptions) -> None:
    # In the results of `tagmend tag`, these columns have had their say already.
    unused = [column for column in roles.unused if column.title != "error" and not column.title.startswith("score:")]
    doubts = {column.title: doubt for column in unused if (doubt := _doubt(column, roles, reading, options))}
    for title, doubt in doubts.items():
        cure = f"If not, pass --ignore-columns {shlex.quote(','.join(filter(None, [options.ignore_columns, *doubts])))}"
        if len(doubts) > 1 and roles.tags:
            cure += f". If those are tags themselves, pass --ignore-columns {shlex.quote(roles.tags[0].title)}"
        raise grid.error(f"{title!r} {doubt}", cure)


def _doubt(column: Column, roles: Roles, reading: Reading, options: ReadOptions) -> str | None:
    """What an unused column may be, with the flag that would use it."""
    title, values = shlex.quote(column.title), {str(value).strip() for value in column.sample()}
    if holds_photos(column) and _stems(column) != _stems(roles.image) and not (options.image_column and roles.tags):
        return "also names photos. If it has tags, choose a photo with --image-column and its tags with --tags-column"
    tests = set(splits_called(TEST_SPLITS, values))
    has_training = splits_called(TRAINING_SPLITS, values) or (values == tests and len(column.values) > len(tests))
    if not roles.split and tests and has_training and len(values) <= MOST_SPLITS:
        return f"may say which rows are for testing. If so, pass --split-column {title}"

    has_verdicts = any(parse_review(value) != PRESENT for one in roles.verdicts for value in one.values)
    if not roles.tags or has_verdicts or not values or column.key in ("", *COUNTER_TITLES):
        return None
    if column.key in LISTS_OF_SCORES:
        return "may say that some of the row's tags are absent. If so, give each tag a row"
    # Beside a list of tags, a 0/1 column is usually about the photo, so there its title must suggest a verdict too.
    by_values = reading.one_tag_per_row and not roles.verdicts
    if not by_values and not JUDGING_TITLES.search(column.key):
        return None
    are_numbers = by_values and column.share(lambda value: as_number(value) is not None) > 0.9
    if column.key in SCORE_TITLES and (are_numbers or holds_scores(column)):
        return f"may score the row's tag. {MIN_SCORE_CURE}"
    said = set(map(parse_review, column.sample())) - {None}
    judges = column.share(lambda value: parse_review(value) is not None) >= 0.9 and (len(said) > 1 or ABSENT in said)
    if not (judges or holds_scores(column) or column.key == "verdict"):
        return None
    cut_off = " --min-score 0.5" if holds_scores(column) else ""
    return f"may say whether the row's tag is present. If so, pass --verdict-column {title}{cut_off}"


def _stems(column: Column) -> list[str]:
    """They are the same in a path and an address of one photo."""
    return [PureWindowsPath(str(column.values[code]).strip()).stem for code in column.codes[:100]]
