"""The asymmetric loss (Ridnik et al., 2021)."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from tagmend_train.losses.base import TwoSidedLoss


class ASL(TwoSidedLoss):
    """Easy negatives, those under `shift`, cost nothing. The focusing weights carry no gradient."""

    def __init__(self, gamma_positive: float = 0, gamma_negative: float = 4, shift: float = 0.05) -> None:
        super().__init__()
        self.gamma_positive, self.gamma_negative, self.shift = gamma_positive, gamma_negative, shift

    def positive(self, logits: Tensor) -> Tensor:
        return -((-logits).sigmoid().detach() ** self.gamma_positive) * logsigmoid(logits)

    def negative(self, logits: Tensor) -> Tensor:
        complement = ((-logits).sigmoid() + self.shift).clamp(1e-30, 1)
        return -((1 - complement.detach()) ** self.gamma_negative) * complement.log()
