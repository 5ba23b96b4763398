"""Scoring every (image, tag) pair out of fold, with the survey and the feature cache that training uses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend_train.audit.ranking import LEAST_SCORE, Issues, issues_among, wrong_chances
from tagmend_train.config.checking import build
from tagmend_train.config.settings import Settings
from tagmend_train.data.table import row_blocks
from tagmend_train.engine.loop import Loop
from tagmend_train.engine.preparation import prepare
from tagmend_train.features.feeds import Rows
from tagmend_train.features.photo_set import PhotoSet
from tagmend_train.features.supply import Supply
from tagmend_train.methods.survey import Survey, SurveyOptions
from tagmend_train.runtime.world import World

HEAT_LEVELS = 10
_EPOCHS = 8


class AuditOptions(SurveyOptions):
    folds: int = Field(8, ge=2, le=20)


@dataclass(frozen=True)
class Scan:
    survey: Survey
    supply: Supply

    @property
    def photos(self) -> PhotoSet:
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


def scan(settings: Settings, photos: PhotoSet, world: World, skipped: Path | None = None) -> Scan:
    if settings.tune != "head":
        raise TagmendError("An audit works on cached features. Leave out the setting tune.")
    options = build(AuditOptions, settings.options, "The audit", other_names=vars(settings))
    # No epoch is chosen, so the hold-out only shows progress. Its photos are audited too.
    settings = settings.model_copy(update={"holdout": 0.02})
    prepared = prepare(settings, photos, world, skipped)
    world.seed(settings.seed)
    survey = Survey(prepared.problem, options).to(world.device)
    Loop(survey, prepared, settings, world).train(survey.stages(settings.epochs or _EPOCHS))
    return Scan(survey, prepared.supply)
