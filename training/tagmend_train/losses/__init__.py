"""Multi-label losses as plain modules: `loss(logits, observed)`, with labels of 1, 0 or -1 (unknown)."""

from tagmend_train.losses.asl import ASL
from tagmend_train.losses.focal import BCE, Focal
from tagmend_train.losses.hill import Hill
from tagmend_train.losses.self_correcting import MLLSC, SPLC

__all__ = ["ASL", "BCE", "MLLSC", "SPLC", "Focal", "Hill"]
