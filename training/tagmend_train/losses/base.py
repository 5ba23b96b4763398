"""What every loss shares: one term for given positives, one for given negatives, none for unknown labels."""

import torch
from torch import Tensor, nn


class TwoSidedLoss(nn.Module):
    """Sums over tags and averages over images. Labels are 1, 0 or -1 (unknown)."""

    def positive(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def negative(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def best_logits(self, rates: Tensor) -> Tensor:
        """The logit at which the loss settles for a label that is 1 at each of these rates."""
        logits = torch.linspace(-12, 12, 961, requires_grad=True)
        # Where the slopes balance, not where the sum is least: ASL's focusing weights carry no gradient.
        up, down = (torch.autograd.grad(side(logits).sum(), logits)[0] for side in (self.positive, self.negative))
        return logits.detach()[(torch.lerp(down, up, rates[:, None]) >= 0).int().argmax(1)]

    def forward(self, logits: Tensor, observed: Tensor) -> Tensor:
        logits = logits.float()
        return reduce_known(torch.where(observed == 1, self.positive(logits), self.negative(logits)), observed)


def reduce_known(cells: Tensor, observed: Tensor) -> Tensor:
    return torch.where(observed >= 0, cells, 0).sum(-1).mean()
