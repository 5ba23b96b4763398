"""What is exported on top of a backbone: modules from tokens [B, 1 + patches, width] to logits [B, tags]."""

from tagmend_train.heads.base import Head
from tagmend_train.heads.named import NamedHead
from tagmend_train.heads.neighbour import NeighbourHead
from tagmend_train.heads.patch import MaxPoolHead, PatchHead
from tagmend_train.heads.probit import ProbitHead

# Checkpoints name their head's class, and hold its `sizes` and weights.
HEADS: dict[str, type[Head]] = {
    head.__name__: head for head in (PatchHead, MaxPoolHead, NamedHead, NeighbourHead, ProbitHead)
}
