"""From settings and labels to a trained run folder: caches, the split, the method, the loop."""

import hashlib
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend_train.backbone import Backbone
from tagmend_train.checkpoints import Checkpoint, save_checkpoint
from tagmend_train.data.health import check_unreadable_share
from tagmend_train.data.splits import assign_folds, join_duplicates
from tagmend_train.data.table import PRESENT
from tagmend_train.feeds import Feed, Rows
from tagmend_train.files import write_table
from tagmend_train.loop import Loop, Observer, Record
from tagmend_train.methods import find_method
from tagmend_train.methods.base import Method, Problem
from tagmend_train.photos import Photos
from tagmend_train.run_folder import RunFolder
from tagmend_train.schedule import choose_pace
from tagmend_train.settings import OPERATIONAL, Settings
from tagmend_train.supply import Supply
from tagmend_train.world import World

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 20_000
_PHOTOS_FOR_EXPORT = 256
_FEWEST_PHOTOS = 4


@dataclass(frozen=True)
class Fitted:
    method: Method
    supply: Supply
    history: list[Record]


def fit(
    settings: Settings,
    photos: Photos,
    run: RunFolder,
    world: World,
    observer: Observer | None = None,
    kind: type[Method] | None = None,
) -> Fitted:
    """Trains in a folder that the main process has claimed, going on from its last checkpoint if it has one."""
    kind = kind or find_method(settings.method)
    options = settings.method_options(kind.Options)
    epochs = settings.epochs or kind.EPOCHS[settings.tune]
    chosen = asdict(replace(settings, epochs=epochs, options=asdict(options)))
    world.on_main(lambda: run.pin("settings", chosen, OPERATIONAL))
    world.on_main(lambda: run.pin("data", _fingerprint(photos)))

    world.seed(settings.seed)
    backbone = Backbone(settings.backbone, settings.image_size, settings.weights).to(world.device)
    full = settings.tune == "full"
    patches = world.on_main(lambda: run.config.get("resources", {}).get("cached_patches"))
    supply = Supply(
        backbone, settings, world, features=not full or kind.ALWAYS_NEEDS_CACHE, pixels=full, patches=patches
    )
    photos, feeds = supply.feeds(photos)
    world.on_main(lambda: list_skipped(photos, run.skipped))
    check_unreadable_share(len(photos.skipped), len(photos) + len(photos.skipped), settings.max_unreadable)

    problem = pose_problem(photos, feeds.get(True) or feeds[False], backbone.width, settings)
    paces = {
        cached: choose_pace(settings, len(problem.train_rows), world.size, None if cached else backbone)
        for cached in feeds
    }
    resources: dict[str, Any] = {
        "arithmetic": world.precision,
        "cached_patches": supply.patches,
        "backbone_weights": backbone.digest,
    }
    resources |= {"readable_images": len(photos)} | {
        "cached" if key else "end_to_end": asdict(paces[key]) for key in paces
    }
    world.on_main(lambda: run.pin("resources", resources))
    log.info(
        "Training %s on %s images with %d tags; %s more are held out. Device: %d × %s, %s.",
        *(settings.method, f"{len(problem.train_rows):,}", len(problem.tags), f"{len(problem.holdout_rows):,}"),
        *(world.size, world.device.type, world.precision),
    )

    world.seed(settings.seed)
    method = kind(problem, options).to(world.device)

    def keep_best(record: Record, logits: Tensor) -> None:
        if not full and not world.on_main(run.backbone.exists):
            world.on_main(lambda: save_checkpoint(run.backbone, Checkpoint({"backbone": backbone.state_dict()}, {})))
        best = _best_checkpoint(method, backbone if full else None, logits, record | {"settings": chosen})
        world.on_main(lambda: save_checkpoint(run.best, best))

    loop = Loop(method, {key: (feeds[key], paces[key]) for key in feeds}, settings, world, run, keep_best, observer)
    history = loop.train(method.stages(epochs))
    for name, rows in method.tables().items():
        world.on_main(lambda: write_table(run.path / name, rows))  # noqa: B023 (called at once)
    return Fitted(method, supply, history)


def list_skipped(photos: Photos, file: Path) -> None:
    if photos.skipped:
        write_table(file, [("image", "reason"), *photos.skipped])
        name, reason = photos.skipped[0]
        log.warning(
            "Skipping %d unreadable images, listed in %s. The first is %s: %s", len(photos.skipped), file, name, reason
        )


def pose_problem(photos: Photos, feed: Feed, width: int, settings: Settings) -> Problem:
    groups = join_duplicates(photos.table.groups, photos.digests)
    if len(photos) < _FEWEST_PHOTOS or not groups.any():
        raise TagmendError(f"Training needs at least {_FEWEST_PHOTOS} different images, in at least two groups.")
    if not photos.table.count(PRESENT).any():
        raise TagmendError("No image has a tag, so there is nothing to learn. See what `tagmend inspect` finds.")
    folds = max(round(1 / settings.holdout), len(photos) // _MOST_HELD_OUT)
    held_out = assign_folds(photos.uncorrected, folds, settings.seed, groups) == 0
    rows: tuple[Rows, Rows] = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    return Problem(photos, groups, *rows, feed, width, settings.tune == "full", settings.seed)


def _fingerprint(photos: Photos) -> dict[str, Any]:
    def short(content: Any) -> str:
        return hashlib.sha256(content).hexdigest()[:16]

    table = photos.table
    return {
        "images": len(photos),
        "image_contents": short(" ".join(photos.digests).encode()),
        "tags": short("\n".join(table.tags).encode()),
        "labels": short(np.ascontiguousarray(table.labels)),
        "groups": None if table.groups is None else short(np.ascontiguousarray(table.groups)),
        "corrections": None if photos.trusted is None else short(np.ascontiguousarray(photos.trusted)),
    }


def _best_checkpoint(method: Method, tuned: Backbone | None, logits: Tensor, record: Record) -> Checkpoint:
    """All that an export needs, so that it needs neither the labels nor the method."""
    problem, rows = method.problem, method.problem.holdout_rows
    tensors = {
        "head": method.head.plain_weights(),
        "backbone": tuned.state_dict() if tuned else {},
        "holdout": {"logits": logits, "observed": problem.uncorrected(rows)},
        **{name: vars(rates) for name, rates in method.rates().items()},
    }
    described = {
        "head": type(method.head).__name__,
        "sizes": method.head.sizes,
        "tags": problem.tags,
        "positives": problem.photos.table.count(PRESENT).tolist(),
        "images": len(problem.photos),
        "photos": [problem.photos.table.paths[row] for row in problem.some_train_rows(_PHOTOS_FOR_EXPORT)],
    }
    return Checkpoint(tensors, record | described)
