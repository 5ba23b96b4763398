"""Scoring a run's best model on test photos. Nothing flows back from here."""

import numpy as np
from torch import Tensor

from tagmend_train.photos import Photos
from tagmend_train.predictor import BestModel
from tagmend_train.supply import Supply


def score_photos(best: BestModel, supply: Supply, photos: Photos) -> tuple[Photos, Tensor]:
    """The readable photos and their calibrated probabilities."""
    supply.backbone.load_state_dict(best.backbone_weights)
    photos, feed = supply.for_scoring(photos)
    if not len(photos):
        return photos, best.holdout_probs[:0]
    head = best.head.to(supply.world.device)
    logits = feed.map(lambda tokens, _: head(tokens), np.arange(len(photos)))
    head.cpu()
    return photos, best.calibration.probs(logits)
