"""Prometheus metrics. No label takes its value from a request, so the number of series is fixed at start-up."""

from collections.abc import Sequence

import numpy as np
from prometheus_client import Counter, Gauge, Histogram

from tagmend.engine import GPU_BATCH_SIZES
from tagmend.errors import TagmendError
from tagmend.images import ImageTooLargeError, UnreadableImageError
from tagmend.results import NonFiniteScoresError
from tagmend.tagger import Outcome
from tagmend_serve.models import Model
from tagmend_serve.refusals import STATUS

MAX_TAG_SERIES = 500
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)

REQUEST_SECONDS = Histogram("tagmend_request_seconds", "From request to answer", ["model"], buckets=SECONDS)
DECODE_SECONDS = Histogram("tagmend_decode_seconds", "Decoding one image", ["model"], buckets=SECONDS)
QUEUE_SECONDS = Histogram("tagmend_queue_seconds", "One image's wait for a thread", ["model"], buckets=SECONDS)
INFERENCE_SECONDS = Histogram("tagmend_inference_seconds", "One run of the model", ["model"], buckets=SECONDS)
BATCH_SIZE = Histogram("tagmend_batch_size", "Images in one run", ["model"], buckets=sorted({2, 8, *GPU_BATCH_SIZES}))
REQUESTS = Counter("tagmend_requests", "Requests to /v1/tag", ["status"])
ERRORS = Counter("tagmend_errors", "Refused requests and failed images", ["cause"])
IMAGES = Counter("tagmend_images", "Images that were scored", ["model"])
EMPTY = Counter("tagmend_empty_results", "Images on which no tag reached its threshold", ["model"])
FIRED = Counter("tagmend_tag_fired", "Images on which the tag reached its threshold", ["model", "tag"])
REFERENCE_RATE = Gauge(
    "tagmend_tag_reference_rate", "The tag's firing rate in training", ["model", "tag"], multiprocess_mode="max"
)
MODEL_INFO = Gauge(
    "tagmend_model_info", "A loaded model", ["model", "id", "precision", "provider"], multiprocess_mode="max"
)
# By worker, so that a respawned worker overwrites what the dead one left.
QUEUE_DEPTH = Gauge("tagmend_queue_depth", "Images admitted and unanswered", ["worker"], multiprocess_mode="mostrecent")


class ModelTelemetry:
    def __init__(self, model: Model) -> None:
        name, tagger = model.name, model.tagger
        self.request_seconds = REQUEST_SECONDS.labels(name)
        self.decode_seconds = DECODE_SECONDS.labels(name)
        self.queue_seconds = QUEUE_SECONDS.labels(name)
        self.inference_seconds = INFERENCE_SECONDS.labels(name)
        self.batch_size = BATCH_SIZE.labels(name)
        self._images, self._empty = IMAGES.labels(name), EMPTY.labels(name)
        self._thresholds = tagger.thresholds
        MODEL_INFO.labels(name, model.id, tagger.precision, tagger.engine.provider).set(1)
        rates = tagger.manifest.reference_rates
        commonest = sorted(range(len(rates)), key=rates.__getitem__, reverse=True)[:MAX_TAG_SERIES]
        self._fired = {index: FIRED.labels(name, tagger.tags[index]) for index in commonest}
        for index in commonest:
            REFERENCE_RATE.labels(name, tagger.tags[index]).set(rates[index])

    def count(self, outcomes: Sequence[Outcome]) -> None:
        """At the model's own thresholds, whatever the request asked for, so that rates compare with the reference."""
        for outcome in outcomes:
            if isinstance(outcome, TagmendError):
                ERRORS.labels(getattr(outcome, "code", "internal_error")).inc()
                continue
            fired = np.flatnonzero(outcome >= self._thresholds).tolist()
            self._images.inc()
            self._empty.inc(not fired)
            for index in self._fired.keys() & fired:
                self._fired[index].inc()


def start_counters() -> None:
    """A series that first appears at 1 shows no increase, so an alert would miss the first error."""
    for cause in (*STATUS, UnreadableImageError.code, ImageTooLargeError.code, NonFiniteScoresError.code):
        ERRORS.labels(cause)
    for status in {200, *STATUS.values()}:
        REQUESTS.labels(status)
