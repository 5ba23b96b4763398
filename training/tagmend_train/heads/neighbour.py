"""RFHNN's feature-space hypergraph convolution, for one image at a time."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from tagmend_train.heads.patch import PatchHead


class NeighbourHead(PatchHead):
    """Refines the whole-image features with their hyperedge: the image and its nearest entries in a stored bank.

    Neighbours from the batch would make one photo's tags depend on another's.
    """

    bank: Tensor

    def __init__(self, width: int, tags: int, bank_size: int, neighbours: int, hidden: int = 0) -> None:
        super().__init__(width, tags, hidden)
        self.sizes |= {"bank_size": bank_size, "neighbours": neighbours}
        self.register_buffer("bank", torch.zeros(bank_size, width))
        self.refine = nn.Sequential(nn.Linear(width, 1024), nn.LeakyReLU(0.2), nn.Linear(1024, width))

    def forward(self, tokens: Tensor, itself: Tensor | None = None) -> Tensor:
        """`itself` [B, bank] marks the entries that are the image's own, which an unseen image would not have."""
        pooled = tokens[:, 0].float() - self.pooled_mean
        bank = self.bank - self.pooled_mean
        similarity = pooled @ normalize(bank, dim=1).T
        if itself is not None:
            similarity = similarity.masked_fill(itself, -torch.inf)
        nearest = similarity.topk(self.sizes["neighbours"], dim=1).indices
        hyperedge = (pooled + bank[nearest].sum(1)) / (1 + self.sizes["neighbours"])
        return self.combine(tokens, pooled + 0.1 * self.refine(hyperedge))
