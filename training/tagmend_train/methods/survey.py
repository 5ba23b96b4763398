"""Out-of-fold scores and noise rates for every training image, from several heads trained in one pass."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from tagmend_train.config.checking import Checked
from tagmend_train.data.splits import assign_folds
from tagmend_train.evidence.mixups import SOURCES
from tagmend_train.evidence.noise_model import NoiseModel, fit_noise_model, realised_rates
from tagmend_train.evidence.rates import Rates
from tagmend_train.features.feeds import Feed, Rows
from tagmend_train.heads import PatchHead
from tagmend_train.losses.base import reduce_known
from tagmend_train.methods.base import Batch, Method, Problem, Stage, Trained

_MOST_ROWS_FITTED = 20_000


class SurveyOptions(Checked):
    folds: int = Field(4, ge=2, le=20)


class StoredRates(nn.Module):
    """Rates as buffers, so that checkpoints hold them. They start at slight noise."""

    def __init__(self, tags: int) -> None:
        super().__init__()
        no_mixups = torch.zeros(tags, SOURCES, dtype=torch.long), torch.zeros(tags, SOURCES)
        for name, value in vars(Rates([0.9] * tags, [1e-4] * tags, 0.0, 1.0, *no_mixups)).items():
            self.register_buffer(name, torch.as_tensor(value))

    def read(self, device: str | None = None) -> Rates:
        return Rates(**{name: value.to(device) for name, value in self.named_buffers()})


class Survey(Method):
    """One head per fold, each blind to its own fold. After every epoch the noise model is fitted to their
    out-of-fold scores, and the next epoch's likelihood allows for that noise."""

    fold_of: Tensor
    calibration: Tensor  # [2, tags]: scale and bias

    def __init__(self, problem: Problem, options: SurveyOptions) -> None:
        super().__init__(problem, options)
        self.folds = folds = options.folds
        tags, rows = len(problem.tags), problem.train_rows
        fold_of = np.zeros(len(problem.photos), dtype=np.int64)
        fold_of[rows] = assign_folds(problem.photos.uncorrected[rows], folds, problem.seed, problem.groups[rows])
        self.register_buffer("fold_of", torch.from_numpy(fold_of))
        self.register_buffer("calibration", torch.zeros(2, tags))
        self.rates = StoredRates(tags)
        self.heads = PatchHead(problem.width, folds * tags).start_from(
            problem.sample_tokens(), problem.tag_rates().repeat(folds)
        )

    def stages(self, epochs: int) -> list[Stage]:
        stage = Stage(
            "survey",
            epochs,
            self.loss,
            [Trained(self.heads, decay=0.5)],
            cached=True,
            patches=0.5,
            after_epoch=self.estimate,
            predict=lambda tokens: self.all_logits(tokens).mean(1),
        )
        return [stage]

    def all_logits(self, tokens: Tensor) -> Tensor:
        return self.heads(tokens).unflatten(1, (self.folds, -1))

    def loss(self, batch: Batch) -> Tensor:
        rates, probs = self.rates.read(), self.all_logits(batch.tokens).sigmoid()
        keep, add = rates.keep, rates.add_on(probs.detach())
        chance = torch.where(batch.trusted[:, None], probs, torch.lerp(add, keep, probs)).clamp(1e-7, 1 - 1e-7)
        own_fold = self.fold_of[batch.rows, None] == torch.arange(self.folds, device=probs.device)
        observed = torch.where(own_fold[..., None], -1, batch.observed[:, None])
        return reduce_known(-torch.where(observed == 1, chance, 1 - chance).log(), observed)

    def head_of(self, fold: int) -> PatchHead:
        """That fold's head alone."""
        head = PatchHead(self.problem.width, len(self.problem.tags)).to(self.fold_of.device)
        weights = self.heads.plain_weights()
        head.load_state_dict({name: w.chunk(self.folds)[fold] if "." in name else w for name, w in weights.items()})
        return head

    def out_of_fold_logits(self, feed: Feed, rows: Rows) -> Tensor:
        logits, fold_of = torch.empty(len(rows), len(self.problem.tags)), self.fold_of.cpu().numpy()[rows]
        for fold in np.unique(fold_of):
            head = self.head_of(fold)
            logits[fold_of == fold] = feed.map(lambda tokens, _, head=head: head(tokens), rows[fold_of == fold])  # type: ignore[misc]
        return logits

    def estimate(self, feed: Feed) -> None:
        rows = self.problem.some_train_rows(_MOST_ROWS_FITTED)
        model = fit_noise_model(self.out_of_fold_logits(feed, rows), self.problem.uncorrected(rows))
        self.calibration.copy_(torch.stack([model.scale, model.bias]))
        self.rates.load_state_dict(vars(model.rates))

    def noise_model(self) -> NoiseModel:
        scale, bias = self.calibration.cpu()
        return NoiseModel(scale, bias, self.rates.read("cpu"))

    def holdout_rates(self, feed: Feed) -> Rates:
        model, rows = self.noise_model(), self.problem.holdout_rows
        probs = model.probs(self.out_of_fold_logits(feed, rows))
        return realised_rates(model.rates, probs, self.problem.uncorrected(rows))

    def posterior(self, feed: Feed, rows: Rows) -> Tensor:
        """The chance that each tag is truly present. A reviewed label is certain."""
        model, observed = self.noise_model(), self.problem.observed(rows)
        posterior = model.rates.posterior(model.probs(self.out_of_fold_logits(feed, rows)), observed)
        return torch.where(self.problem.trusted(rows), observed.float(), posterior)
