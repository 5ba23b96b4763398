"""What stands before any loop: the backbone, its caches, the split and the batch sizes."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.config.settings import Settings
from tagmend_train.data.health import check_unreadable_share
from tagmend_train.data.splits import assign_folds, join_duplicates
from tagmend_train.data.table import PRESENT
from tagmend_train.engine.schedule import StepSizes, choose_step_sizes
from tagmend_train.features.backbone import Backbone
from tagmend_train.features.feeds import Feed
from tagmend_train.features.photo_set import PhotoSet
from tagmend_train.features.supply import Supply
from tagmend_train.methods.base import Problem
from tagmend_train.runtime.files import write_table
from tagmend_train.runtime.world import World

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 20_000
_FEWEST_PHOTOS = 4


@dataclass(frozen=True)
class Preparation:
    problem: Problem
    supply: Supply
    feeds: dict[bool, Feed]  # by whether they give cached features, as are the step sizes
    step_sizes: dict[bool, StepSizes]


def prepare(
    settings: Settings,
    photos: PhotoSet,
    world: World,
    skipped_file: Path | None,
    always_cache: bool = False,
    cached_patches: int | None = None,
) -> Preparation:
    """Fills the caches, drops the unreadable photos and holds some of the others out."""
    world.seed(settings.seed)
    backbone = Backbone(settings.backbone, settings.image_size, settings.weights).to(world.device)
    full = settings.tune == "full"
    supply = Supply(backbone, settings, world, features=always_cache or not full, pixels=full, patches=cached_patches)
    photos, feeds = supply.feeds(photos)
    world.on_main(lambda: list_skipped(photos, skipped_file))
    check_unreadable_share(len(photos.skipped), len(photos) + len(photos.skipped), settings.max_unreadable)

    problem = _pose_problem(photos, feeds.get(True) or feeds[False], backbone.width, settings)
    step_sizes = {
        cached: choose_step_sizes(settings, len(problem.train_rows), world.size, None if cached else backbone)
        for cached in feeds
    }
    return Preparation(problem, supply, feeds, step_sizes)


def list_skipped(photos: PhotoSet, file: Path | None) -> None:
    if not photos.skipped:
        return
    if file:
        write_table(file, [("image", "reason"), *photos.skipped])
    name, reason = photos.skipped[0]
    listed = f", listed in {file}" if file else ""
    log.warning("Skipping %d unreadable images%s. The first is %s: %s", len(photos.skipped), listed, name, reason)


def _pose_problem(photos: PhotoSet, feed: Feed, width: int, settings: Settings) -> Problem:
    groups = join_duplicates(photos.table.groups, photos.digests)
    if len(photos) < _FEWEST_PHOTOS or not groups.any():
        raise TagmendError(f"Training needs at least {_FEWEST_PHOTOS} different images, in at least two groups.")
    if not photos.table.count(PRESENT).any():
        raise TagmendError("No image has a tag, so there is nothing to learn. See what `tagmend inspect` finds.")
    folds = max(round(1 / settings.holdout), len(photos) // _MOST_HELD_OUT)
    held_out = assign_folds(photos.uncorrected, folds, settings.seed, groups) == 0
    train_rows, holdout_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    return Problem(photos, groups, train_rows, holdout_rows, feed, width, settings.tune == "full", settings.seed)
