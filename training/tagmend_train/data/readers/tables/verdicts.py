"""The ways people write that a tag is present, absent or unknown."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from tagmend.errors import TagmendError
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Cell, as_number
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN

MINUS_ONE = 2  # absent in a table of ±1, but "uncertain" in some tables that also have zeros
MIN_SCORE_CURE = "Pass the lowest score at which a tag is present, as in --min-score 0.5 (with 0, all are)"

_WORDS = {
    # With the TRUE and FALSE of spreadsheets in other languages.
    **dict.fromkeys(["yes", "y", "true", "t", "present", "x", "✓", "✔", "wahr", "vrai", "verdadero"], PRESENT),
    **dict.fromkeys(["no", "n", "false", "f", "absent", "falsch", "faux", "falso"], ABSENT),
    **dict.fromkeys(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown"], UNKNOWN),
}
# These judge a row's tag, but do not make a column such as `status` a tag itself.
_REVIEW_WORDS = {
    **dict.fromkeys(["accept", "accepted", "approved", "confirmed", "correct", "positive", "ok", "ja", "oui"], PRESENT),
    **dict.fromkeys(["reject", "rejected", "declined", "wrong", "incorrect", "negative", "nein", "non"], ABSENT),
    **dict.fromkeys(["unsure", "uncertain", "pending"], UNKNOWN),
}
_NUMBERS: dict[float | None, int] = {1.0: PRESENT, 0.0: ABSENT, -1.0: MINUS_ONE}


@lru_cache(maxsize=4096)
def parse_verdict(cell: Cell) -> int | None:
    word = str(cell).strip().casefold()
    if word.startswith(("00", "01")):  # an identifier, not a number
        return None
    return _WORDS.get(word, _NUMBERS.get(as_number(word)))


def parse_review(cell: Cell) -> int | None:
    return _REVIEW_WORDS.get(str(cell).strip().casefold(), parse_verdict(cell))


def read_verdicts(
    cells: Iterable[Cell], where: Callable[[Cell], str], options: ReadOptions, cure: str = "Correct it"
) -> dict[Cell, int]:
    """PRESENT, ABSENT or UNKNOWN for each different cell of a table. `where` places a cell in a message."""
    meanings = {}
    for cell in cells:
        verdict, score = parse_review(cell), as_number(cell)
        if score is not None and options.min_score is not None and verdict != MINUS_ONE:
            verdict = PRESENT if score >= options.min_score else ABSENT
        if verdict is None:
            cures = cure if score is None else f"{cure}. Is it a score? {MIN_SCORE_CURE}"
            raise TagmendError(f"{where(cell)} is not 0/1, yes/no, true/false or blank. {cures}.")
        meanings[cell] = ABSENT if verdict == UNKNOWN and options.blank == "absent" else verdict
    minus_ones = [cell for cell, verdict in meanings.items() if verdict == MINUS_ONE]
    if minus_ones and options.minus_one is None and ABSENT in map(parse_review, meanings):
        raise TagmendError(
            f"{where(minus_ones[0])} could mean uncertain or absent, since the table has both 0 and -1. "
            "Pass --minus-one unknown or --minus-one absent."
        )
    return meanings | dict.fromkeys(minus_ones, UNKNOWN if options.minus_one == "unknown" else ABSENT)
