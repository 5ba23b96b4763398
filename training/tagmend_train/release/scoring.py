"""Scoring a run's best checkpoint on test photos. Nothing flows back from here."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagmend_train.data.alignment import Alignment, align_for_scoring
from tagmend_train.data.health import some_of
from tagmend_train.data.table import LabelTable
from tagmend_train.engine.best import BestCheckpoint
from tagmend_train.features.photo_set import PhotoSet
from tagmend_train.features.supply import Supply

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TestSet:
    aligned: Alignment
    photos: PhotoSet

    @classmethod
    def beside(cls, training: PhotoSet, table: LabelTable) -> Self:
        aligned = align_for_scoring(table, training.table.tags)
        photos, seen = PhotoSet.of(aligned.table), set(training.digests) - {""}
        if shared := [name for name, digest in zip(table.names, photos.digests, strict=True) if digest in seen]:
            log.warning(
                "%d test images are also training images, which flatters the scores: %s", len(shared), some_of(shared)
            )
        return cls(aligned, photos)

    def only(self, readable: PhotoSet) -> Self:
        return replace(self, aligned=replace(self.aligned, table=readable.table), photos=readable)


def score_with_checkpoint(
    best: BestCheckpoint, supply: Supply, photos: PhotoSet
) -> tuple[PhotoSet, NDArray[np.float32]]:
    """The readable photos and their calibrated probabilities."""
    supply.backbone.load_state_dict(best.backbone_weights)
    photos, feed = supply.for_scoring(photos)
    if not len(photos):
        return photos, np.zeros((0, len(best.about.tags)), dtype=np.float32)
    head = best.head().to(supply.world.device)
    logits = feed.map(lambda tokens, _: head(tokens), np.arange(len(photos)))
    return photos, best.calibration.probs(logits).numpy()
