"""CSV cells that a spreadsheet shows as text instead of running as a formula."""

import re

# Apostrophes before the trigger count too, or a cell that starts with '= could not be told from an escaped one.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")


def escape_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`. A cell that was never escaped comes back as it is."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
