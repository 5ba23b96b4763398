"""The Hill loss for missing labels (Zhang et al., 2021)."""

from torch import Tensor

from tagmend_train.losses.focal import Focal


class Hill(Focal):
    """A negative pulls less once its score is high enough to be a missing label."""

    def __init__(self, gamma: float = 2, margin: float = 1) -> None:
        super().__init__(gamma, margin)

    def negative(self, logits: Tensor) -> Tensor:
        probs = logits.sigmoid()
        return (1.5 - probs) * probs**2
