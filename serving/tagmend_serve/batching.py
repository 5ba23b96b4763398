"""From bytes to scores for many callers at once: decode each image alone, then run whatever is waiting together."""

import itertools
import math
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from tagmend.engine import Pixels
from tagmend.errors import TagmendError
from tagmend.tagger import Outcome, Tagger
from tagmend_serve.telemetry import ModelTelemetry


@dataclass(eq=False)
class _Job:
    tagger: Tagger
    telemetry: ModelTelemetry
    future: Future[Outcome] = field(default_factory=Future)
    waiting_since: float = field(default_factory=time.perf_counter)


class Batcher:
    """Never waits for a batch to fill: a batch is what piled up while the lanes were busy."""

    def __init__(self, decoders: int, lanes: int) -> None:
        self._decoders = ThreadPoolExecutor(decoders, "decode")
        self._runners = ThreadPoolExecutor(lanes, "infer")
        self._lanes = lanes
        self._ready: deque[tuple[_Job, Pixels]] = deque()
        self._lock = threading.Lock()

    def submit(self, image: bytes, tagger: Tagger, telemetry: ModelTelemetry) -> Future[Outcome]:
        """Cancelling the future drops whatever work on the image has not begun."""
        job = _Job(tagger, telemetry)
        # In a list that cancelling empties, or the pool's queue would keep a departed client's bytes alive.
        held = [image]
        job.future.add_done_callback(lambda _: held.clear())
        self._decoders.submit(self._decode, job, held)
        return job.future

    def close(self) -> None:
        self._decoders.shutdown()
        self._runners.shutdown()

    def _decode(self, job: _Job, held: list[bytes]) -> None:
        start = time.perf_counter()
        try:
            pixels = job.tagger.decode(held.pop())
        except Exception as error:  # which includes the empty list of a cancelled job
            if job.future.set_running_or_notify_cancel():
                job.future.set_exception(error)
            return
        seconds = time.perf_counter() - start
        job.telemetry.decode_seconds.observe(seconds)
        job.waiting_since += seconds
        if isinstance(pixels, TagmendError):
            if job.future.set_running_or_notify_cancel():
                job.future.set_result(pixels)
            return
        with self._lock:
            self._ready.append((job, pixels))
        self._runners.submit(self._run_batch)  # one call per image; those that find none left return at once

    def _take_batch(self) -> list[tuple[_Job, Pixels]]:
        """The oldest images for one model, leaving the other lanes their share."""
        with self._lock:
            if not self._ready:
                return []
            tagger = self._ready[0][0].tagger
            size = min(tagger.engine.max_batch, math.ceil(len(self._ready) / self._lanes))
            batch = dict(itertools.islice(((job, pixels) for job, pixels in self._ready if job.tagger is tagger), size))
            self._ready = deque(entry for entry in self._ready if entry[0] not in batch)
        return [(job, pixels) for job, pixels in batch.items() if job.future.set_running_or_notify_cancel()]

    def _run_batch(self) -> None:
        if not (batch := self._take_batch()):
            return
        jobs, pixels = zip(*batch, strict=True)
        telemetry, start = jobs[0].telemetry, time.perf_counter()
        try:
            outcomes = jobs[0].tagger.score_pixels(pixels)
        except Exception as error:
            for job in jobs:
                job.future.set_exception(error)
            return
        telemetry.inference_seconds.observe(time.perf_counter() - start)
        telemetry.batch_size.observe(len(jobs))
        for job, outcome in zip(jobs, outcomes, strict=True):
            telemetry.queue_seconds.observe(start - job.waiting_since)
            job.future.set_result(outcome)
