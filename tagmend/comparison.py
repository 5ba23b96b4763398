"""What replacing one model by another would change, tag by tag."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tagmend.errors import TagmendError
from tagmend.tagger import Outcome, Tagger

EXAMPLES = 3


@dataclass
class TagChange:
    tag: str
    only_in: str | None  # "old" or "new" for a tag that the other model does not know
    old: int = 0  # photos on which it fires
    new: int = 0
    gained: int = 0
    lost: int = 0
    gained_examples: list[str] = field(default_factory=list)
    lost_examples: list[str] = field(default_factory=list)


@dataclass
class Comparison:
    tags: list[TagChange]  # most changed first
    images: int = 0
    changed: int = 0
    failed: int = 0


def compare(old: Tagger, new: Tagger, photos: Iterable[str]) -> Comparison:
    """Each model fires at its own thresholds. A photo that either cannot score is only counted."""
    only_in = dict.fromkeys(set(old.tags) - set(new.tags), "old") | dict.fromkeys(set(new.tags) - set(old.tags), "new")
    changes = {tag: TagChange(tag, only_in.get(tag)) for tag in (*old.tags, *new.tags)}
    report = Comparison(list(changes.values()))
    names, for_old, for_new = itertools.tee(photos, 3)
    for name, old_scores, new_scores in zip(names, old.score(for_old), new.score(for_new), strict=True):
        before, after = _fired(old, old_scores), _fired(new, new_scores)
        if before is None or after is None:
            report.failed += 1
            continue
        report.images += 1
        report.changed += before != after
        for tag in before | after:
            _count(changes[tag], name, tag in before, tag in after)
    report.tags.sort(key=lambda change: (-change.gained - change.lost, change.tag))
    return report


def _fired(tagger: Tagger, outcome: Outcome) -> set[str] | None:
    if isinstance(outcome, TagmendError):
        return None
    return {tagger.tags[index] for index in np.flatnonzero(outcome >= tagger.thresholds)}


def _count(change: TagChange, photo: str, before: bool, after: bool) -> None:
    change.old += before
    change.new += after
    change.gained += not before
    change.lost += not after
    examples = change.lost_examples if before else change.gained_examples
    if before != after and len(examples) < EXAMPLES:
        examples.append(photo)
