"""The ways people write that a tag is present, absent or unknown."""

from functools import lru_cache

from tagmend_train.data.readers.tables.rows import Cell
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN

MINUS_ONE = 2  # absent in a table of ±1, but "uncertain" in some tables that also have zeros

_WORDS = {
    # With the TRUE and FALSE of spreadsheets in other languages.
    **dict.fromkeys(["yes", "y", "true", "t", "present", "x", "✓", "✔", "wahr", "vrai", "verdadero"], PRESENT),
    **dict.fromkeys(["no", "n", "false", "f", "absent", "falsch", "faux", "falso"], ABSENT),
    **dict.fromkeys(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown"], UNKNOWN),
}
_NUMBERS = {1.0: PRESENT, 0.0: ABSENT, -1.0: MINUS_ONE}


@lru_cache(maxsize=4096)
def parse_verdict(cell: Cell) -> int | None:
    if not isinstance(cell, str):
        return None
    word = cell.strip().casefold()
    if word in _WORDS:
        return _WORDS[word]
    if word.startswith(("00", "01")):  # an identifier, not a number
        return None
    try:
        return _NUMBERS.get(float(word.replace(",", ".").replace("−", "-")))
    except ValueError:
        return None
