"""Scoring every (image, tag) pair out of fold, with `mend`'s survey and feature cache."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend_train.audit.ranking import LEAST_SCORE, Issues, issues_among, wrong_chances
from tagmend_train.data.table import row_blocks
from tagmend_train.feeds import Rows
from tagmend_train.fit import fit
from tagmend_train.methods.base import Method, Problem, Stage
from tagmend_train.methods.survey import Survey, SurveyOptions
from tagmend_train.photos import Photos
from tagmend_train.run_folder import RunFolder
from tagmend_train.settings import Settings
from tagmend_train.supply import Supply
from tagmend_train.world import World

HEAT_LEVELS = 10


@dataclass(frozen=True)
class AuditOptions(SurveyOptions):
    folds: int = 8


class SurveyAlone(Method):
    Options = AuditOptions
    EPOCHS: ClassVar[dict[str, int]] = {"head": 8}

    def __init__(self, problem: Problem, options: AuditOptions) -> None:
        super().__init__(problem, options)
        self.survey = Survey(problem, problem.sample_tokens(), options.folds)

    def stages(self, epochs: int) -> list[Stage]:
        return [self.survey.stage(epochs)]


@dataclass(frozen=True)
class Scan:
    survey: Survey
    supply: Supply

    @property
    def photos(self) -> Photos:
        return self.survey.problem.photos

    def issues(self, least_score: float = LEAST_SCORE) -> Issues:
        labels, rows, parts = self.photos.table.labels, np.arange(len(self.photos)), []
        for block in row_blocks(labels):
            posterior = self.survey.posterior(self.survey.problem.feed, rows[block]).numpy()
            parts.append(issues_among(wrong_chances(posterior, labels[block]), labels[block], least_score, block.start))
        return Issues.ranked(parts)

    def whole_image_features(self) -> Tensor:
        return self.survey.problem.feed.map(lambda tokens, _: tokens[:, 0], np.arange(len(self.photos)))

    def heat_maps(self, issues: Issues) -> NDArray[np.uint8]:
        """[issues, patches] in levels: the tag's probability if all patches were alike, where a patch stands out."""
        model, fold_of = self.survey.noise_model(), self.survey.fold_of.cpu().numpy()
        shown = np.unique(issues.rows)
        _, feed = self.supply.for_scoring(self.photos.take(shown))
        by_photo = np.argsort(issues.rows, kind="stable")
        entries = np.split(by_photo, np.searchsorted(issues.rows[by_photo], shown[1:]))
        heat = np.zeros((len(issues), self.supply.backbone.patches), dtype=np.uint8)
        for fold in np.unique(fold_of[shown]):
            head, members = self.survey.head_of(fold), np.flatnonzero(fold_of[shown] == fold)

            def levels(tokens: Tensor, batch: Rows) -> Tensor:
                logits = head.local_logits(tokens).cpu()  # noqa: B023 (called at once)
                chosen = [issues.columns[entries[photo]] for photo in batch]
                maps = [
                    (model.probs(own[:, tags], tags) * _prominence(own[:, tags])).T
                    for own, tags in zip(logits, chosen, strict=True)
                ]
                return (torch.cat(maps) * HEAT_LEVELS).clamp(max=HEAT_LEVELS - 1).byte()

            heat[np.concatenate([entries[photo] for photo in members])] = feed.map(levels, members)
        return heat


def _prominence(logits: Tensor) -> Tensor:
    """0 at the median patch and 1 at the best. Where the model is sure, every patch gets a high probability."""
    above = (logits - logits.median(0).values).clamp(min=0)
    return above / above.amax(0).clamp(min=1e-6)


def scan(settings: Settings, photos: Photos, world: World, skipped: Path | None = None) -> Scan:
    if settings.tune != "head":
        raise TagmendError("An audit works on cached features. Leave out the setting tune.")
    with tempfile.TemporaryDirectory() as folder:
        run = RunFolder(folder)
        run.skipped = skipped or run.skipped
        run.claim(resume=False)
        # No epoch is chosen, so the hold-out only shows progress. Its photos are audited too.
        fitted = fit(replace(settings, method="audit", holdout=0.02), photos, run, world, kind=SurveyAlone)
    assert isinstance(fitted.method, SurveyAlone)
    return Scan(fitted.method.survey, fitted.supply)
