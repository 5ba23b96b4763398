"""Binary cross-entropy and its focal forms."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from tagmend_train.losses.base import TwoSidedLoss


def focal_term(logits: Tensor, gamma: float) -> Tensor:
    """−(1−p)^γ log p. The power is taken in log space, where its gradient is finite for every γ."""
    return -(gamma * logsigmoid(-logits)).exp() * logsigmoid(logits)


class BCE(TwoSidedLoss):
    def positive(self, logits: Tensor) -> Tensor:
        return -logsigmoid(logits)

    def negative(self, logits: Tensor) -> Tensor:
        return -logsigmoid(-logits)


class Focal(TwoSidedLoss):
    """With a margin, given positives are scored as if their logit were that much lower."""

    def __init__(
        self, gamma: float = 2, margin: float = 0, alpha_positive: float = 1, alpha_negative: float = 1
    ) -> None:
        super().__init__()
        self.gamma, self.margin = gamma, margin
        self.alpha_positive, self.alpha_negative = alpha_positive, alpha_negative

    def positive(self, logits: Tensor) -> Tensor:
        return self.alpha_positive * focal_term(logits - self.margin, self.gamma)

    def negative(self, logits: Tensor) -> Tensor:
        return self.alpha_negative * focal_term(-logits, self.gamma)
