"""What `tagmend inspect` finds out about a table."""

import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import TypedDict

from tagmend.images import UnreadableImageError, load_pixels
from tagmend_train.data.digests import content_digests
from tagmend_train.data.health import table_warnings
from tagmend_train.data.table import PRESENT, UNKNOWN, LabelTable, tag_key
from tagmend_train.runtime.progress import progress_bar

# Short words are often one letter apart, and both meant: "beer", "bear" and "beard".
SHORTEST_WITH_A_LETTER_LOST, SHORTEST_WITH_A_LETTER_WRONG = 6, 8
RARER_BY = 5
DECODED_AT_ONCE = 1024


class Inspection(TypedDict):
    images: int
    positives: int
    unknown: int  # pairs of image and tag
    untagged: int  # images
    tags: dict[str, int]  # each with its positives
    understood: list[str]  # how the source was read
    warnings: list[str]
    missing_files: list[str]
    unreadable_files: dict[str, str]  # each with the reason
    duplicates: list[list[str]]
    likely_misspelt: dict[str, str]  # each with the tag that it may mean
    splits: list[str]


def describe(table: LabelTable, splits: list[str], decode: bool = False) -> Inspection:
    """Counts and findings. With `decode`, every photo is also opened."""
    counts = dict(zip(table.tags, table.count(PRESENT).tolist(), strict=True))
    digests = content_digests(table.paths)
    copies = defaultdict(list)
    for name, digest in zip(table.names, digests, strict=True):
        copies[digest].append(name)
    missing = copies.pop(None, [])
    present = [(name, path) for name, path, digest in zip(table.names, table.paths, digests, strict=True) if digest]
    return {
        "images": len(table),
        "positives": sum(counts.values()),
        "unknown": int(table.count(UNKNOWN).sum()),
        "untagged": int((~table.tagged()).sum()),
        "tags": counts,
        "understood": list(table.notes),
        "warnings": table_warnings(table),
        "missing_files": missing,
        "unreadable_files": _undecodable(
            present if decode else [one for one in present if not os.path.getsize(one[1])]
        ),
        "duplicates": [names for names in copies.values() if len(names) > 1],
        "likely_misspelt": likely_misspelt(counts),
        "splits": splits,
    }


def _undecodable(images: list[tuple[str, str]]) -> dict[str, str]:
    def problem(image: tuple[str, str]) -> str | None:
        try:
            load_pixels(image[1], 32)
        except UnreadableImageError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches = (images[start : start + DECODED_AT_ONCE] for start in range(0, len(images), DECODED_AT_ONCE))
        problems = (found for batch in batches for found in pool.map(problem, batch))
        shown = progress_bar("Decoding", len(images), "photo", problems)
        return {name: found for (name, _), found in zip(images, shown, strict=True) if found}


def likely_misspelt(counts: dict[str, int]) -> dict[str, str]:
    """Tag → the commoner tag it may mean: equal but for punctuation or a plural, or rare and one slip away."""
    bare = {tag: re.sub(r"[\s_.-]", "", tag_key(tag)) for tag in counts}
    # Words that are one slip apart become equal when at most one letter is deleted from each.
    alike = defaultdict(set)
    for tag, word in bare.items():
        for shortened in {word, *(word[:at] + word[at + 1 :] for at in range(min(len(word), 40)))}:
            alike[shortened].add(tag)
    meant: dict[str, str] = {}
    for tags in alike.values():
        commonest_first = sorted(tags, key=lambda tag: (-counts[tag], tag))
        for common, rare in combinations(commonest_first[:20], 2):
            if _is_slip(bare[rare], bare[common], counts[rare], counts[common]):
                meant[rare] = max(common, meant.get(rare, common), key=lambda tag: (counts[tag], tag))
    return dict(sorted(meant.items()))


def _is_slip(rare: str, common: str, rare_count: int, common_count: int) -> bool:
    if not rare_count or re.findall(r"\d+", rare) != re.findall(r"\d+", common):  # "class1" is not "class2"
        return False
    if rare.removesuffix("s") == common.removesuffix("s"):
        return True
    rare_enough = rare_count * RARER_BY <= common_count or (rare_count == 1 and common_count > 1)
    return rare_enough and rare_count <= 20 and rare[:1] == common[:1] and _is_typing_error(rare, common)


def _is_typing_error(rare: str, common: str) -> bool:
    """Two letters swapped or one doubled, in any word. A letter lost, added or wrong, only inside a long word."""
    shorter, longer = sorted([rare, common], key=len)
    at = next((at for at, letter in enumerate(shorter) if letter != longer[at]), len(shorter))
    if len(shorter) < len(longer):
        is_inside = at < len(shorter) and len(longer) >= SHORTEST_WITH_A_LETTER_LOST
        return is_inside or (longer[at] == longer[at - 1] and len(longer) > 4)
    if rare[at + 1 :] == common[at + 1 :]:
        return at < len(rare) - 1 and len(rare) >= SHORTEST_WITH_A_LETTER_WRONG
    return rare[at : at + 2] == common[at : at + 2][::-1] and rare[at + 2 :] == common[at + 2 :]
