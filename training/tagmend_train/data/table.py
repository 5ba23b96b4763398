"""The one form that every label source is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

PRESENT, ABSENT, UNKNOWN = 1, 0, -1

Labels = NDArray[np.int8]  # [images, tags] of PRESENT, ABSENT or UNKNOWN


@dataclass(frozen=True)
class LabelTable:
    names: Sequence[str]  # each image as the user spelled it
    paths: Sequence[str]  # absolute; the file may be missing
    tags: tuple[str, ...]
    labels: Labels
    groups: NDArray[np.int64] | None = None  # images with one number stay on one side of every split

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: NDArray[np.integer]) -> Self:
        return replace(
            self,
            names=[self.names[row] for row in rows],
            paths=[self.paths[row] for row in rows],
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def with_tags(self, tags: Sequence[str]) -> Self:
        """The same images with these columns, matched by name. A tag that this table lacks is unknown."""
        columns = {tag: column for column, tag in enumerate(self.tags)}
        labels = np.full((len(self), len(tags)), UNKNOWN, dtype=np.int8)
        for column, tag in enumerate(tags):
            if tag in columns:
                labels[:, column] = self.labels[:, columns[tag]]
        return replace(self, tags=tuple(tags), labels=labels)
