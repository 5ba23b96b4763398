"""`mend`: estimate the noise out of fold, then train on the probability that each tag is truly present."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tagmend_train.feeds import Feed
from tagmend_train.heads import PatchHead
from tagmend_train.losses.base import reduce_known
from tagmend_train.methods.base import Batch, Method, Problem, Stage, Trained, split_epochs
from tagmend_train.methods.survey import Survey, SurveyOptions
from tagmend_train.noise_model import link
from tagmend_train.options import require
from tagmend_train.rates import Rates

_ROWS_AT_ONCE = 50_000
KNOBS = dict(lr=1.0, decay=0.5, sharp=1.0, shares=(4, 6, 8), hdecay=0.5, margin=0.0, mix=0.0, own=0.0, pw=0.0, patches=1.0)


@dataclass(frozen=True)
class MendOptions(SurveyOptions):
    hidden: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, 0, 8192, "hidden")


class Mend(Method):
    Options = MendOptions
    EPOCHS: ClassVar[dict[str, int]] = {"head": 10, "full": 18}
    ALWAYS_NEEDS_CACHE = True
    targets: Tensor
    surveyed: Tensor

    def __init__(self, problem: Problem, options: MendOptions) -> None:
        super().__init__(problem, options)
        sample = problem.sample_tokens()
        self.survey = Survey(problem, sample, options.folds)
        self.head = PatchHead(problem.width, len(problem.tags), options.hidden).start_from(sample, problem.tag_rates())
        self.register_buffer("targets", torch.from_numpy(problem.photos.table.labels == 1).half())
        self.register_buffer("surveyed", torch.tensor(False))

    def stages(self, epochs: int) -> list[Stage]:
        survey, head, *full = split_epochs(epochs, KNOBS["shares"][: 3 if self.problem.tunes_backbone else 2])
        relabel = self.relabel if survey else lambda _: None
        trains = [Trained(self.head, lr=KNOBS["lr"], decay=KNOBS["decay"])]
        trains += [
            Trained(m, lr=KNOBS["lr"], decay=KNOBS["hdecay"]) for m in (self.head.parts, self.head.part_scores) if m
        ]
        return [
            self.survey.stage(survey),
            Stage("head", head, self.loss, trains, cached=True, patches=KNOBS["patches"], before=relabel),
            Stage("end to end", sum(full), self.loss, [Trained(self.head, lr=0.1, decay=KNOBS["decay"])]),
        ]

    def relabel(self, feed: Feed) -> None:
        rows = self.problem.train_rows
        for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            self.targets[part] = (KNOBS["sharp"] * self.survey.posterior(feed, part).logit()).sigmoid().to(self.targets)
        self.surveyed.fill_(True)

    def loss(self, batch: Batch) -> Tensor:
        targets = self.targets[batch.rows].float()
        tokens = batch.tokens
        if KNOBS["mix"]:
            n, half = int(len(tokens) * KNOBS["mix"]), tokens.shape[1] // 2
            tokens = tokens.clone()
            tokens[:n, half:] = tokens[:n, half:].roll(1, 0)
            tokens[:n, 0] = (tokens[:n, 0] + tokens[:n, 0].roll(1, 0)) / 1.5
            targets[:n] = 1 - (1 - targets[:n]) * (1 - targets[:n].roll(1, 0))
        logits = self.head(tokens)
        if KNOBS["own"]:
            self.n = getattr(self, "n", 0) + 1
            own = self.survey.noise_model().rates.posterior(link(logits.detach()), batch.observed)
            targets = targets.lerp(own, KNOBS["own"] * min(1, max(0, self.n / 100 - 1)))
        weight = (0.05 / self.targets.float().mean(0).clamp(min=1e-4)).clamp(min=1) ** KNOBS["pw"] if KNOBS["pw"] else None
        cells = binary_cross_entropy_with_logits(logits - KNOBS["margin"] * (2 * targets - 1), targets, reduction="none", pos_weight=weight)
        return reduce_known(cells, batch.observed)

    def rates(self) -> Rates | None:
        return self.survey.noise_model().rates if self.surveyed else None
