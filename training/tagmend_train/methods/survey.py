"""Gathering the evidence on every photo: name scores, and out-of-fold scores from several heads trained in one pass."""

import numpy as np
import torch
from pydantic import Field
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from tagmend_train.config.checking import Checked
from tagmend_train.data.splits import assign_folds
from tagmend_train.evidence.hierarchy import Floats
from tagmend_train.evidence.noise_model import Source, explain_labels
from tagmend_train.evidence.weighing import Evidence, weigh_evidence
from tagmend_train.features.feeds import Feed, Rows
from tagmend_train.heads import PatchHead
from tagmend_train.losses.base import reduce_known
from tagmend_train.methods.base import Batch, Method, Problem, Stage, Trained
from tagmend_train.methods.name_scores import score_by_name

_USUAL_WEIGHT = 1.0


class SurveyOptions(Checked):
    folds: int = Field(4, ge=2, le=20)
    names: bool = True


class Survey(Method):
    """One head per fold, each blind to its own fold, on the teacher's features.

    It is expectation-maximisation: the heads train on the noise model's posterior, which is fitted again to their
    scores after each epoch. What the names say of omitted tags stays out of it, so that the heads remain
    a second opinion.
    """

    fold_of: Tensor
    targets: Tensor

    @classmethod
    def reads_names(cls, options: SurveyOptions) -> bool:
        return options.names

    def __init__(self, problem: Problem, options: SurveyOptions) -> None:
        super().__init__(problem, options)
        self.folds, teacher = options.folds, problem.teacher
        tags, rows = len(problem.tags), problem.train_rows
        fold_of = np.zeros(len(problem.photos), dtype=np.int64)
        fold_of[rows] = assign_folds(problem.photos.uncorrected[rows], self.folds, problem.seed, problem.groups[rows])
        self.register_buffer("fold_of", torch.from_numpy(fold_of))
        self.register_buffer("targets", torch.from_numpy(problem.photos.table.labels == 1).half())
        self.names = score_by_name(problem, problem.names, fold_of) if problem.names else None
        sample, rates = problem.sample_tokens(feed=teacher), problem.tag_rates().repeat(self.folds)
        self.heads = PatchHead(sample.shape[2], self.folds * tags).start_from(sample, rates)
        self._learnt: list[Source] = []  # the heads' scores as they are now, once they have been computed

    def stages(self, epochs: int) -> list[Stage]:
        stage = Stage(
            "survey",
            epochs if self.targets.any() else 0,
            self.loss,
            [Trained(self.heads, decay=0.5)],
            on_teacher=True,
            patches=0.5,
            before=lambda _: self._set_targets(),
            after_epoch=self._after_epoch,
            predict=lambda tokens: self.all_logits(tokens).mean(1),
        )
        return [stage]

    def all_logits(self, tokens: Tensor) -> Tensor:
        return self.heads(tokens).unflatten(1, (self.folds, -1))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.all_logits(batch.tokens)
        targets = self.targets[batch.rows, None].float().expand_as(logits)
        own_fold = self.fold_of[batch.rows, None] == torch.arange(self.folds, device=logits.device)
        known = torch.where(own_fold[..., None], -1, batch.observed[:, None])
        return reduce_known(binary_cross_entropy_with_logits(logits, targets, reduction="none"), known)

    def head_of(self, fold: int) -> PatchHead:
        """That fold's head alone."""
        head = PatchHead(self.heads.sizes["width"], len(self.problem.tags)).to(self.fold_of.device)
        weights = self.heads.plain_weights()
        head.load_state_dict({name: w.chunk(self.folds)[fold] if "." in name else w for name, w in weights.items()})
        return head

    def sources(self) -> list[Source]:
        """The adapted names first, if there are any."""
        return [self.names.adapted, *self._learnt] if self.names else self._learnt

    def weigh(self) -> Evidence:
        if not self._learnt:  # a resumed run has only the heads
            self._score_out_of_fold(self.problem.teacher)
        photos = self.problem.photos
        appearance = self._appearance() if photos.answers.fair.any() else None
        names = self.names.written if self.names else None
        return weigh_evidence(photos.uncorrected, self.sources(), names, photos.answers, appearance)

    def _appearance(self) -> Floats:
        """A unit vector per photo, from its whole-image vector and the mean of its parts."""

        def whole_and_parts(tokens: Tensor, _: Rows) -> Tensor:
            return torch.stack([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)

        feed = self.problem.names.windows if self.problem.names else self.problem.teacher
        both = feed.map(whole_and_parts, np.arange(len(self.fold_of))).float()
        return normalize(normalize(both - both.mean(0), dim=2).sum(1)).numpy()

    def _after_epoch(self, feed: Feed) -> None:
        self._score_out_of_fold(feed)
        self._set_targets()

    def _score_out_of_fold(self, feed: Feed) -> None:
        fold_of = self.fold_of.cpu().numpy()
        logits = np.empty(self.targets.shape, dtype=np.float32)
        for fold in np.unique(fold_of):
            head, rows = self.head_of(fold), np.flatnonzero(fold_of == fold)
            logits[rows] = feed.map(lambda tokens, _: head(tokens), rows)  # noqa: B023 (called at once)
        self._learnt = [Source(logits, _USUAL_WEIGHT)]

    def _set_targets(self) -> None:
        if sources := self.sources():
            answers = self.problem.photos.answers
            targets = expit(explain_labels(self.problem.photos.uncorrected, sources).posterior_logits)
            targets[answers.rows, answers.columns] = answers.present
            self.targets.copy_(torch.from_numpy(targets))
