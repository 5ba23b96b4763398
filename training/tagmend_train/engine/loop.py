"""The one training loop: stages, epochs, scoring on the hold-out and checkpoints. It knows no method by name."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend.metrics import mean_average_precision
from tagmend_train.config.settings import Settings
from tagmend_train.engine.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from tagmend_train.engine.preparation import Preparation
from tagmend_train.engine.run_folder import RunFolder
from tagmend_train.engine.stepper import Stepper
from tagmend_train.methods.base import Method, Problem, Stage
from tagmend_train.runtime.progress import progress_bar
from tagmend_train.runtime.world import World

log = logging.getLogger(__name__)

Record = dict[str, Any]
Observer = Callable[[Record, Callable[[Tensor], Tensor], Problem], None]  # gets each epoch's record and head

_STEPS_BETWEEN_CHECKS = 100


@dataclass
class Loop:
    method: Method
    prepared: Preparation
    settings: Settings
    world: World
    run: RunFolder | None = None  # without one, nothing is saved or resumed
    keep_best: Callable[[Record, Tensor], None] | None = None  # gets the epoch's record and its hold-out logits
    observer: Observer | None = None
    history: list[Record] = field(default_factory=list)
    stop_asked: bool = False
    saved_at: float = field(default_factory=time.monotonic)

    def train(self, stages: list[Stage]) -> list[Record]:
        # Read once and sent on, so that the other machines need no access to the run folder.
        saved = self.world.on_main(lambda: load_checkpoint(last) if (last := self._last_file()) else None)
        if saved:
            self.history = saved.record["history"]
            log.info("Resuming after %d finished epochs.", len(self.history))
        with self._catching_sigterm():
            for number, stage in enumerate(stages):
                if stage.epochs and number >= (saved.record["stage"] if saved else 0):
                    self._train_stage(stage, number, saved if saved and saved.record["stage"] == number else None)
                    self.world.release_wrappers()
        return self.history

    def _last_file(self) -> Path | None:
        return self.run.last if self.run and self.run.last.exists() else None

    def _train_stage(self, stage: Stage, number: int, saved: Checkpoint | None) -> None:
        feed, sizes = self.prepared.feed_for(stage)
        self.method.eval()
        if not saved:
            stage.before(feed)
            self.world.broadcast(self.method.state_dict().values())
        stepper = Stepper(self.method, stage, number, feed, sizes, self.settings)
        step = 0
        if saved:
            stepper.load_state(saved.tensors)
            self.method.to(self.world.device)
            step = saved.record["step"]
        while step < stepper.steps:
            started, first = time.monotonic(), step
            label = f"Epoch {len(self.history) + 1} ({stage.name})"
            with progress_bar(
                label, stepper.steps_per_epoch, "step", initial=step % stepper.steps_per_epoch
            ) as progress:
                for step in stepper.run(first):
                    progress.update()
                    if step % stepper.steps_per_epoch:
                        self._between_steps(stepper, number, step)
            self._settle(stepper)
            self._end_epoch(stepper, (step - first) * sizes.global_batch / (time.monotonic() - started))
            self._save(stepper, number, step)

    def _between_steps(self, stepper: Stepper, number: int, step: int) -> None:
        overdue = time.monotonic() - self.saved_at > 60 * self.settings.checkpoint_minutes
        if any(self.world.any(overdue, self.stop_asked)):
            self._settle(stepper)
            self._save(stepper, number, step)
        elif step % _STEPS_BETWEEN_CHECKS == 0:
            self._refuse_unless(stepper.is_finite())

    def _settle(self, stepper: Stepper) -> None:
        self._refuse_unless(stepper.is_finite())
        stepper.synchronise()

    def _refuse_unless(self, finite: bool) -> None:
        if self.world.any(not finite)[0]:
            kept = f"The last good checkpoint is in {last.parent}. " if (last := self._last_file()) else ""
            raise TagmendError(
                f"The loss is no longer finite in epoch {len(self.history) + 1}. {kept}Start a new run with a "
                "lower lr or backbone_lr, or with --set mixed_precision=fp32."
            )

    def _end_epoch(self, stepper: Stepper, speed: float) -> None:
        stage, problem = stepper.stage, self.method.problem
        predict = stage.predict or self.method.head
        with stepper.average.applied():
            stage.after_epoch(stepper.feed)
            feed, rows = stepper.feed, problem.holdout_rows
            if self.prepared.whole_holdout and feed is problem.feed:  # the bundle will see every patch
                feed, rows = self.prepared.whole_holdout, np.arange(len(rows))
            logits = feed.map(lambda tokens, _: predict(tokens), rows)
            self._refuse_unless(bool(logits.isfinite().all()))
            observed = problem.observed(problem.holdout_rows).numpy()
            record: Record = {
                "epoch": len(self.history) + 1,
                "stage": stage.name,
                "loss": stepper.loss_sum.item() / stepper.steps_per_epoch,
                "holdout_mAP": mean_average_precision(logits.numpy(), observed),
                "images_per_second": speed,
            }
            record["best"] = stage.predict is None and is_best(
                record["holdout_mAP"], self.history, (observed == 1).sum()
            )
            record["exportable"] = stage.predict is None
            if record["best"] and self.keep_best:
                self.keep_best(record, logits)
            if self.observer:
                self.observer(record, predict, problem)
        stepper.loss_sum.zero_()
        self.history.append(record)
        self.world.accelerator.log(
            {key: record[key] for key in ("loss", "holdout_mAP", "images_per_second")}, record["epoch"]
        )
        log.info(
            "Epoch %(epoch)d (%(stage)s): loss %(loss).4f, hold-out mAP %(holdout_mAP).2f on the given labels", record
        )

    def _save(self, stepper: Stepper, number: int, step: int) -> None:
        def write() -> None:
            if self.run:
                record = {"stage": number, "step": step, "history": self.history, "method_version": self.method.VERSION}
                save_checkpoint(self.run.last, Checkpoint(stepper.state(), record))
                self.run.write_json("metrics.jsonl", *self.history)

        self.world.on_main(write)
        self.saved_at = time.monotonic()
        if self.world.any(self.stop_asked)[0]:
            log.warning("Stopped on request and saved. Run the same command with --resume to go on.")
            raise SystemExit(128 + signal.SIGTERM)

    @contextmanager
    def _catching_sigterm(self) -> Iterator[None]:
        if self.run is None or threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stop_asked", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)


def is_best(score: float, history: list[Record], positives: int) -> bool:
    """A later epoch wins unless it falls behind the peak by more than the hold-out's sampling error."""
    peak = max((record["holdout_mAP"] for record in history if record["exportable"]), default=0)
    return bool(score >= peak * (1 - 1 / math.sqrt(max(1, positives))))
