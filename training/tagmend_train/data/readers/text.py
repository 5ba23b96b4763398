"""Label files as text."""

import logging
from pathlib import Path

from charset_normalizer import from_bytes

from tagmend.errors import TagmendError
from tagmend_train.data.readers.limits import check_file_size

log = logging.getLogger(__name__)

# A few accented tags are too little evidence to choose among a hundred code pages; --encoding names the others.
USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
GARBLED, BINARY = 0.2, 2.0  # on charset-normalizer's scale of chaos


def read_text(path: Path, encoding: str | None) -> str:
    check_file_size(path, path.stat().st_size)
    candidates = [encoding] if encoding else USUAL_ENCODINGS
    matches = from_bytes(path.read_bytes(), cp_isolation=candidates, threshold=BINARY, preemptive_behaviour=False)
    # Tags are not prose: bytes that are valid UTF-8 are that, however odd they look.
    match = min(matches, key=lambda match: (match.encoding != "utf_8", match.chaos), default=None)
    guessed = match is not None and not encoding and match.encoding != "utf_8" and not match.bom
    if match is None or (guessed and match.chaos > GARBLED):
        raise TagmendError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )
    if guessed:
        log.warning(
            "%s was read as %s. If the tags look wrong, name its encoding with --encoding.", path, match.encoding
        )
    return str(match)


def read_lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    """The lines that are neither empty nor comments, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path, encoding).splitlines()), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]
