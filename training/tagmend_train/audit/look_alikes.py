"""Duplicate and near-duplicate photos, from their features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from tagmend.hardware import cpu_count
from tagmend.images import UnreadableImageError, load_pixels
from tagmend.parallel import map_ahead
from tagmend_train.features.photo_set import PhotoSet

_LEAF = 4096  # photos that are compared with each other at once
_TREES = 8
_NEIGHBOURS = 3  # per photo, so that a burst of n photos gives about n pairs, not n²
# Shrinking or cropping a photo can move its features as far as taking another of the same kind, so pixels decide.
_ALIKE, _MAYBE_ALIKE = 0.95, 0.85  # cosines between centred features
_SAME_LAYOUT, _LAYOUT_SIZE = 0.85, 8  # the correlation between tiny thumbnails


class Duplicate(NamedTuple):
    one: int  # rows
    other: int
    same_file: bool
    similarity: float
    differing: list[int]  # the tags that only one of them has


def find_duplicates(features: Tensor, photos: PhotoSet) -> list[Duplicate]:
    """Those whose labels disagree come first."""
    labels, digests = photos.table.labels, photos.digests
    first_copy: dict[str, int] = {}
    copies = {(first_copy.setdefault(digest, row), row): 1.0 for row, digest in enumerate(digests)}
    found = []
    for (one, other), similarity in (near_copies(features, photos.table.paths) | copies).items():
        if one != other:
            differing = np.flatnonzero(labels[one] + labels[other] == 1).tolist()  # never so with an unknown label
            found.append(Duplicate(one, other, digests[one] == digests[other], round(similarity, 3), differing))
    return sorted(found, key=lambda pair: (not pair.differing, -pair.similarity))


def near_copies(features: Tensor, paths: Sequence[str]) -> dict[tuple[int, int], float]:
    """Pairs of rows, with the cosine between their features."""

    def layout(row: int) -> Tensor:
        try:
            pixels = torch.from_numpy(load_pixels(paths[row], _LAYOUT_SIZE)).float()
        except UnreadableImageError:  # deleted since its features were cached
            return torch.zeros(3 * _LAYOUT_SIZE**2)
        return normalize((pixels - pixels.mean((0, 1))).flatten(), dim=0)

    pairs = similar_pairs(features, _MAYBE_ALIKE)
    unsure = sorted({row for pair, cosine in pairs.items() if cosine < _ALIKE for row in pair})
    layouts = dict(zip(unsure, map_ahead(layout, unsure, cpu_count()), strict=True))
    return {
        (one, other): cosine
        for (one, other), cosine in pairs.items()
        if cosine >= _ALIKE or layouts[one] @ layouts[other] >= _SAME_LAYOUT
    }


def similar_pairs(features: Tensor, least_similarity: float) -> dict[tuple[int, int], float]:
    """The cosine of each photo's closest matches. Exact for a small set; in a large one a few can be missed."""
    directions = normalize(features.float() - features.float().mean(0))
    generator, pairs = torch.Generator().manual_seed(0), {}
    for _ in range(_TREES if len(features) > _LEAF else 1):
        for leaf in _leaves(directions, torch.arange(len(features)), generator):
            similarity = (directions[leaf] @ directions[leaf].T).fill_diagonal_(-1)
            closest, partners = similarity.topk(min(_NEIGHBOURS, len(leaf)))
            for row, rank in (closest >= least_similarity).nonzero().tolist():
                first, second = sorted(leaf[[row, int(partners[row, rank])]].tolist())
                pairs[first, second] = min(1.0, float(closest[row, rank]))
    return pairs


def _leaves(directions: Tensor, members: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
    """Halves the photos along random directions. Close photos seldom part, and hardly ever in every tree."""
    if len(members) <= _LEAF:
        yield members
        return
    one, other = directions[members[torch.randint(len(members), (2,), generator=generator)]]
    for half in members[(directions[members] @ (one - other)).argsort()].chunk(2):
        yield from _leaves(directions, half, generator)
