"""`mend`: estimate the noise out of fold, then train on the probability that each tag is truly present."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tagmend_train.evidence.rates import Rates
from tagmend_train.features.feeds import Feed
from tagmend_train.heads import PatchHead
from tagmend_train.losses.base import reduce_known
from tagmend_train.methods.base import Batch, Method, Problem, Stage, Trained, split_epochs
from tagmend_train.methods.survey import Survey, SurveyOptions

_ROWS_AT_ONCE = 50_000
_STAGE_SHARES = (4, 6, 8)


class MendOptions(SurveyOptions):
    hidden: int = Field(256, ge=0, le=8192)
    margin: float = Field(
        1.0, ge=0, le=10
    )  # keeps easy pairs teaching for longer; calibration takes its offset out again
    relabel: bool = True


class Mend(Method):
    Options = MendOptions
    EPOCHS: ClassVar[dict[str, int]] = {"head": 10, "full": 18}
    ALWAYS_NEEDS_CACHE = True
    targets: Tensor
    holdout_rates: Tensor  # [2, tags]: keep and add, zero until the survey has ended

    def __init__(self, problem: Problem, options: MendOptions) -> None:
        super().__init__(problem, options)
        sample = problem.sample_tokens()
        self.survey = Survey(problem, options)
        self.head = PatchHead(problem.width, len(problem.tags), options.hidden).start_from(sample, problem.tag_rates())
        self.register_buffer("targets", torch.from_numpy(problem.photos.table.labels == 1).half())
        self.register_buffer("holdout_rates", torch.zeros(2, len(problem.tags)))

    def stages(self, epochs: int) -> list[Stage]:
        shares = [_STAGE_SHARES[0] * self.options.relabel, *_STAGE_SHARES[1 : 2 + self.problem.tunes_backbone]]
        survey, head, *end_to_end = split_epochs(epochs, shares)
        relabel = self.relabel if survey else lambda _: None
        return [
            *self.survey.stages(survey),
            Stage("head", head, self.loss, [Trained(self.head, decay=0.5)], cached=True, before=relabel),
            Stage(
                "end to end", sum(end_to_end), self.loss, [Trained(self.head, lr=0.1, decay=0.5)], keeps_statistics=True
            ),
        ]

    def relabel(self, feed: Feed) -> None:
        rows = self.problem.train_rows
        for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            self.targets[part] = self.survey.posterior(feed, part).to(self.targets)
        realised = self.survey.holdout_rates(feed)
        self.holdout_rates.copy_(torch.stack([realised.keep, realised.add]))

    def loss(self, batch: Batch) -> Tensor:
        targets = self.targets[batch.rows].float()
        logits = self.head(batch.tokens) - self.options.margin * (2 * targets - 1)
        return reduce_known(binary_cross_entropy_with_logits(logits, targets, reduction="none"), batch.observed)

    def known_rates(self) -> dict[str, Rates]:
        if not self.holdout_rates.any():
            return {}
        overall, (keep, add) = self.survey.noise_model().rates, self.holdout_rates.cpu()
        return {"rates": overall, "holdout_rates": replace(overall, keep=keep, add=add)}
