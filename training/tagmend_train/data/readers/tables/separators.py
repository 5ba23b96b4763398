"""What stands between the tags in cells such as `dog; traffic light`. The whole column is the evidence."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise

from tagmend.errors import TagmendError
from tagmend_train.data.table import tag_key

Marks = tuple[str, ...]  # each of them separates tags

COMMA, SPACE, OTHER_SCRIPTS = (",",), (" ",), ("、", "，", "；", "،", "؛")
CLEAR = ((";",), ("|",), ("\t",), ("\n",))  # unlike a comma or a space, these are hardly ever part of a tag
NAMED = {"space": SPACE, "tab": ("\t",), "\\t": ("\t",), "none": (), "any": (*chain(*CLEAR), ",", *OTHER_SCRIPTS)}
EVIDENCE_CELLS = 20_000
FEW_CELLS = 10


def split_at(marks: Marks, text: str) -> tuple[str, ...]:
    for mark in marks[1:]:
        text = text.replace(mark, marks[0])
    return tuple(text.split(marks[0])) if marks else (text,)


def choose_separator(cells: Sequence[str], one_per_cell: bool, where: Callable[[str], str]) -> Marks:
    """`cells` are the column's different texts. The first mark that occurs is taken, unless there is doubt."""
    everything = "\0".join(cells)
    candidates = [*CLEAR] if one_per_cell else [*CLEAR, OTHER_SCRIPTS, COMMA, SPACE]
    occurring = [marks for marks in candidates if any(mark in everything for mark in marks)]
    for marks in occurring:
        if several := [text for text in cells if _divides(marks, text)]:
            break
    else:
        return next((marks for marks in occurring if marks != SPACE), ())  # as in "dog;"
    if marks == OTHER_SCRIPTS:  # people mix these with each other and with the plain comma
        return (*marks, ",")
    others = [text for text in cells[:EVIDENCE_CELLS] if marks[0] not in text]
    for rival in occurring[occurring.index(marks) + 1 :]:
        if _is_rival(rival, marks, several, others):
            raise TagmendError(
                f"{where(several[0])} would have the column split at {marks[0]!r}, but {rival[0]!r} fits it as well. "
                f"Pass {_flag(rival)} or {_flag(marks)}; `any` splits at all such punctuation."
            )
    separates: bool | None = True
    if marks in (COMMA, SPACE):
        lists = _lists(marks, cells)
        separates = _commas_separate(lists, several) if marks == COMMA else _spaces_separate(lists)
    if separates and len(several) == 1 and len(others) >= FEW_CELLS and not _recurring_share(_lists(marks, cells)):
        separates = None
    if separates is None:
        raise TagmendError(
            f"{where(several[0])} could be one tag or several. "
            f"Pass {_flag(marks)} if it is several, or --tag-separator none if it is one."
        )
    return marks if separates else ()


def _flag(marks: Marks) -> str:
    name = next((name for name, named in NAMED.items() if named == marks), None)
    return f"--tag-separator {name or ('any' if marks in (OTHER_SCRIPTS, CLEAR[-1]) else repr(marks[0]))}"


def _divides(marks: Marks, text: str) -> bool:
    return len(split_at(marks, text.strip().strip("".join(marks)))) > 1


def _lists(marks: Marks, cells: Sequence[str]) -> list[list[str]]:
    lists = ([tag_key(piece) for piece in split_at(marks, text) if piece.strip()] for text in cells[:EVIDENCE_CELLS])
    return list(filter(None, lists))


def _is_rival(rival: Marks, marks: Marks, several: list[str], others: list[str]) -> bool:
    """`several` are the cells that `marks` divide, and `others` those without them."""
    tags = set(chain(*_lists(marks, several)))
    by_rival = [text for text in others if _divides(rival, text) and tag_key(text) not in tags]
    if by_rival and (len(several) == 1 or len(by_rival) >= FEW_CELLS * len(several)):  # a stray mark would decide
        if rival == SPACE:
            return _spaces_separate(_lists(SPACE, others)) is not False
        if len(by_rival) > 1 or ", " not in by_rival[0]:
            return True
    if (marks, rival) != (("|",), COMMA):
        return False
    # In `Animals|Dog, Places|Park` the bars are steps of a path, and splitting there glues paths together.
    by_bar, by_comma = (set(chain(*_lists(one, several + others))) for one in (marks, rival))
    return sum("," in tag for tag in by_bar) > 1 and len(by_comma) < len(by_bar)


def _recurring_share(lists: Iterable[list[str]]) -> float:
    """Of the pieces that stand beside others, the share that also occurs in another combination."""
    distinct = set(map(frozenset, lists))
    counts = Counter(chain.from_iterable(distinct))
    beside_others = [counts[piece] > 1 for pieces in distinct if len(pieces) > 1 for piece in pieces]
    return sum(beside_others) / max(1, len(beside_others))


def _commas_separate(lists: list[list[str]], several: list[str]) -> bool | None:
    # A name such as "red, dark" has a space after its comma, two parts, and no part that turns up elsewhere.
    tight = any(re.search(r",\S", text) for text in several)
    return True if tight or max(map(len, lists)) > 2 or _recurring_share(lists) >= 0.5 else None


def _spaces_separate(lists: list[list[str]]) -> bool | None:
    # Tags combine freely, so there are more combinations than words. The words of names ("hot dog") do not.
    recurring, longest, words = _recurring_share(lists), max(map(len, lists)), Counter(chain.from_iterable(lists))
    if all(re.fullmatch(r"-?[\d.]+", word) for word in words):
        return True
    if recurring <= 0.5:
        return False if longest < 4 or recurring < 0.25 else None
    neighbours = Counter(chain.from_iterable(map(pairwise, lists)))
    inseparable = any(count > 1 and words[a] == count == words[b] for (a, b), count in neighbours.items())
    return True if recurring >= 0.9 and len(lists) >= len(words) and longest > 2 and not inseparable else None
