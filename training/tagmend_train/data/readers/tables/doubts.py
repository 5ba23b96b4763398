"""The check that a reading explains its table: no column that it leaves unused could change the result."""

import re
import shlex
from pathlib import PureWindowsPath

from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import TEST_SPLITS, TRAINING_SPLITS, splits_called
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import as_number
from tagmend_train.data.readers.tables.columns import COUNTER_TITLES, SCORE_TITLES, Roles, holds_photos, holds_scores
from tagmend_train.data.readers.tables.grid import Column, Grid
from tagmend_train.data.readers.tables.rows import SAMPLE_ROWS
from tagmend_train.data.readers.tables.verdicts import parse_review
from tagmend_train.data.table import ABSENT, PRESENT

MOST_SPLITS = 6  # with more values, it is a column of words that happens to have "train" and "test"
LISTS_OF_SCORES = ("scores", "confidences", "probabilities", "probs")
JUDGING_TITLES = re.compile("accept|approv|reject|valid|correct|verdict|present|confidence")


def check_other_columns(grid: Grid, roles: Roles, options: ReadOptions) -> None:
    """Stops at a second photo or a split."""
    for column in roles.unused:
        title = shlex.quote(column.title)
        settled = options.image_column is not None and roles.tags
        if not settled and holds_photos(column) and _file_stems(column) != _file_stems(roles.image):
            raise grid.error(
                f"both {roles.image.title!r} and {column.title!r} name photos",
                "Name the one that is tagged with --image-column, and its tags with --tags-column. "
                "If all the tags are of one photo, leave the other out with --ignore-columns",
            )
        if roles.split is None and _could_be_split(column):
            cure = f"If so, pass --split-column {title}; if not, --ignore-columns {title}"
            raise grid.error(f"{column.title!r} may say which rows are for testing", cure)


def _could_be_split(column: Column) -> bool:
    values = {str(value).strip() for value in column.sample()}
    tests = splits_called(TEST_SPLITS, values)
    others = values - set(tests)
    has_training = bool(splits_called(TRAINING_SPLITS, others)) or (not others and len(column.values) > len(tests))
    return bool(tests) and has_training and len(values) <= MOST_SPLITS


def _file_stems(column: Column) -> list[str]:
    """They are the same in a path and an address of one photo."""
    return [PureWindowsPath(str(column.values[code]).strip()).stem for code in column.codes[:100]]


def check_no_verdict_is_unused(grid: Grid, roles: Roles, one_tag_per_row: bool) -> None:
    if any(parse_review(value) != PRESENT for column in roles.verdicts for value in column.values):
        return  # the verdicts have been found
    by_values = one_tag_per_row and not roles.verdicts
    doubtful = [column for column in roles.unused if _could_be_verdict(column, by_values)]
    if not doubtful:
        return
    if scores := list(filter(_is_titled_score, doubtful)):
        cure = "Pass the lowest score at which a tag is present, as in --min-score 0.5; with 0, all are"
        raise grid.error(f"{scores[0].title!r} holds scores", cure)
    for column in doubtful:
        if column.key in LISTS_OF_SCORES:
            cure = f"Give each tag a row or, if all are present, pass --ignore-columns {shlex.quote(column.title)}"
            raise grid.error(f"{column.title!r} may hold a score for each of the row's tags", cure)
    titles = [column.title for column in doubtful]
    first, all_of_them = shlex.quote(titles[0]), shlex.quote(",".join(titles))
    cut_off = " --min-score 0.5" if holds_scores(doubtful[0]) else ""
    cure = f"If so, pass --verdict-column {first}{cut_off}; if not, --ignore-columns {all_of_them}"
    if len(titles) > 1:
        cure += f". If they are tags themselves, pass --ignore-columns {shlex.quote(roles.tags[0].title)}"
    raise grid.error(f"{some_of(titles)} may say whether the row's tag is present", cure)


def _could_be_verdict(column: Column, by_values: bool) -> bool:
    """Beside a list of tags, a 0/1 column is usually about the photo, so there its title must suggest it too."""
    if column.key in ("", *COUNTER_TITLES) or not column.sample():
        return False
    if column.title.startswith("score:"):  # `tagmend tag --scores` has decided already
        return False
    if column.key in (*LISTS_OF_SCORES, "verdict") or (by_values and _is_titled_score(column)):
        return True
    said = set(map(parse_review, column.values[:SAMPLE_ROWS])) - {None}
    judges = column.share(lambda value: parse_review(value) is not None) >= 0.9 and (len(said) > 1 or ABSENT in said)
    return (judges or holds_scores(column)) and (by_values or bool(JUDGING_TITLES.search(column.key)))


def _is_titled_score(column: Column) -> bool:
    return column.key in SCORE_TITLES and column.share(lambda value: as_number(value) is not None) > 0.9
