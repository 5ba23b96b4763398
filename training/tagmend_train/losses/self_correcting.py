"""Losses that overrule a label when the model confidently disagrees: SPLC and MLLSC."""

from typing import Any

import torch
from torch import Tensor, nn

from tagmend_train.losses.base import TwoSidedLoss, reduce_known
from tagmend_train.losses.focal import Focal

_BINS, _LOGIT_RANGE = 384, 12.0
_MOST_POSITIVES_DOUBTED = 0.75
_MOST_ADDED_PER_POSITIVE = 0.5


class MLLSC(nn.Module):
    """Trains a given positive under `tau` as a negative, and a given negative from `tau_prime` up as a positive.

    Call `next_epoch()` after every epoch, on every rank: it ends the warm-up and, if `adaptive`, sets each tag's
    thresholds from that epoch's scores. `adaptive=False` is the printed loss, under which weak tags die.
    """

    epoch: Tensor
    thresholds: Tensor  # [2, tags] as logits: τ and τ′
    counts: Tensor  # [2, tags, bins]: this epoch's logits of given negatives and positives

    def __init__(
        self,
        base: TwoSidedLoss | None = None,
        tau: float = 0.55,
        tau_prime: float = 0.6,
        warmup_epochs: int = 2,
        adaptive: bool = True,
    ) -> None:
        super().__init__()
        self.base = base or Focal(margin=1)
        self.warmup_epochs, self.adaptive = warmup_epochs, adaptive
        self.margin, self.warmup_margin = getattr(self.base, "margin", 0.0), 0.0
        self.printed: list[float] = torch.tensor([tau, tau_prime], dtype=torch.float).logit().tolist()
        self.register_buffer("epoch", torch.tensor(0))
        self.register_buffer("thresholds", torch.tensor([-torch.inf, torch.inf] if adaptive else self.printed)[:, None])
        self.register_buffer("counts", torch.zeros(2, 1, _BINS))
        self.register_load_state_dict_pre_hook(_take_saved_shapes)

    def forward(self, logits: Tensor, observed: Tensor, trusted: Tensor | None = None) -> Tensor:
        """A label marked in `trusted` is never overruled."""
        logits, given = logits.float(), observed == 1
        if self.adaptive and self.training:
            self._count(logits.detach(), observed)
        correcting = self.epoch >= self.warmup_epochs
        overruled = correcting & torch.where(given, logits <= self.thresholds[0], logits >= self.thresholds[1])
        if trusted is not None:
            overruled &= ~trusted
        # The margin follows the given label, whichever way it is trained. `base.positive` subtracts its own.
        shifted = logits - given * torch.where(correcting, self.margin, self.warmup_margin)
        cells = torch.where(given ^ overruled, self.base.positive(shifted + self.margin), self.base.negative(shifted))
        return reduce_known(cells, observed)

    def next_epoch(self) -> None:
        self.epoch += 1
        self.share_counts()
        if self.adaptive and self.counts.any():
            self.thresholds = self._adapted_thresholds()
            self.counts.zero_()

    def share_counts(self) -> None:
        """Gives every rank the ranks' mean counts. Only their ratios matter, so this may be done at any time."""
        if self.adaptive and torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.all_reduce(self.counts)
            self.counts /= torch.distributed.get_world_size()

    def _count(self, logits: Tensor, observed: Tensor) -> None:
        bins = ((logits.nan_to_num() / _LOGIT_RANGE + 1) * (_BINS / 2)).clamp(0, _BINS - 1).long()
        sides = torch.stack([observed.T == 0, observed.T == 1]).float()
        counts = sides.new_zeros(2, logits.shape[1], _BINS).scatter_add_(2, bins.T.expand(2, -1, -1), sides)
        self.counts = self.counts.to(counts.device) + counts

    def _adapted_thresholds(self) -> Tensor:
        negatives, positives = self.counts.cumsum(2)  # how many score in each bin or lower
        all_negatives, all_positives = negatives[:, -1:], positives[:, -1:]
        # Wrong positives score like negatives, so half of them lie under the negatives' median, and few true ones.
        wrong = 2 * (self.counts[1] * (negatives <= all_negatives / 2)).sum(1, keepdim=True)
        doubted_bins = (positives < wrong.minimum(_MOST_POSITIVES_DOUBTED * all_positives)).sum(1)
        kept_bins = (all_negatives - negatives > _MOST_ADDED_PER_POSITIVE * all_positives).sum(1) + 1
        tau, tau_prime = (torch.stack([doubted_bins, kept_bins]) / (_BINS / 2) - 1) * _LOGIT_RANGE
        tau = tau.where(doubted_bins > 0, -torch.inf)
        return torch.stack([tau.clamp(max=self.printed[0]), tau_prime.clamp(min=self.printed[1])])


class SPLC(MLLSC):
    """Corrects given negatives only, from the second epoch on. Call `next_epoch()` after every epoch."""

    def __init__(self, base: TwoSidedLoss | None = None, tau_prime: float = 0.6, warmup_epochs: int = 1) -> None:
        super().__init__(base, 0, tau_prime, warmup_epochs, adaptive=False)
        self.warmup_margin = self.margin


def _take_saved_shapes(loss: MLLSC, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The number of tags is only known from the first batch, which a freshly built loss has not seen."""
    for name in ("thresholds", "counts"):
        if prefix + name in state:
            setattr(loss, name, getattr(loss, name).new_empty(state[prefix + name].shape))
