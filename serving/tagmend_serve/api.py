"""The two endpoints, /v1/tag and /v1/model, in one worker."""

import asyncio
import hmac
import logging
import math
import time
from collections import deque
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tagmend.pixel_limits import MAX_PIXELS
from tagmend.results import Selection
from tagmend.tagger import Outcome
from tagmend_serve import telemetry
from tagmend_serve.batching import Batcher
from tagmend_serve.models import Model
from tagmend_serve.refusals import Refusal
from tagmend_serve.settings import Settings
from tagmend_serve.uploads import UploadReader, parse_options

logger = logging.getLogger(__name__)

MIN_QUEUE = 64
QUEUED_BATCHES = 16  # per lane: about a second of work
# While a whole queue's worth is refused within a second, a long queue adds delay and no throughput.
OVERLOAD_BATCHES = 4


class Api:
    def __init__(self, settings: Settings, models: Sequence[Model], worker: int) -> None:
        self._settings = settings
        self._models = models
        self._telemetry = {model.name: telemetry.ModelTelemetry(model) for model in models}
        self._uploads = UploadReader(settings)
        tagger = models[0].tagger
        self.batcher = Batcher(tagger.threads, tagger.engine.lanes)
        at_once = tagger.engine.lanes * tagger.engine.max_batch
        self._max_queue = settings.max_queue or max(MIN_QUEUE, QUEUED_BATCHES * at_once)
        self._overload_queue = min(self._max_queue, OVERLOAD_BATCHES * at_once)
        self._refused_at = deque([-math.inf], self._max_queue)
        self._queued = 0
        self._queue_depth = telemetry.QUEUE_DEPTH.labels(worker)
        self._queue_depth.set(0)
        telemetry.start_counters()

    async def tag(self, request: Request) -> Response:
        try:
            response = await self._tag(request)
        except Refusal as refusal:
            response = refuse(refusal)
        except Exception:
            logger.exception("A request failed")
            response = refuse(Refusal("internal_error", "the server failed; its log has the cause"))
        telemetry.REQUESTS.labels(response.status_code).inc()
        return response

    async def describe(self, request: Request) -> Response:
        try:
            self._authorize(request)
            model = self._pick(parse_options(request.query_params.multi_items()).model)
        except Refusal as refusal:
            return refuse(refusal)
        limits = {
            "request_bytes": self._settings.max_request_bytes,
            "pixels": MAX_PIXELS,
            "files": self._settings.max_files,
            "queue": self._max_queue,
        }
        return JSONResponse(model.describe() | {"models": [other.name for other in self._models], "limits": limits})

    async def _tag(self, request: Request) -> Response:
        start = time.perf_counter()
        self._authorize(request)
        self._check_queue(1)  # before the body is read, so that a refusal costs little
        async with self._uploads.read(request) as upload:
            model, options = self._pick(upload.options.model), upload.options
            outcomes = await self._score(request, model, [content for _, content in upload.files])
        selection = Selection(options.top_k, options.threshold, options.scores)
        results = [
            model.tagger.result(name, outcome, selection)
            for (name, _), outcome in zip(upload.files, outcomes, strict=True)
        ]
        self._telemetry[model.name].count(outcomes)
        self._telemetry[model.name].request_seconds.observe(time.perf_counter() - start)
        if upload.raw and "error" in results[0]:
            return Refusal(**results[0]["error"]).response()
        return JSONResponse({"model": model.id, "results": results})

    async def _score(self, request: Request, model: Model, images: list[bytes]) -> list[Outcome]:
        self._check_queue(len(images))
        futures = [self.batcher.submit(image, model.tagger, self._telemetry[model.name]) for image in images]
        self._count_queued(len(images))
        scored = asyncio.gather(*map(asyncio.wrap_future, futures), return_exceptions=True)
        gone = asyncio.ensure_future(request.receive())  # after the body, the only message is the disconnect
        try:
            await asyncio.wait((scored, gone), return_when=asyncio.FIRST_COMPLETED)
            if not scored.done():
                raise Refusal("client_gone", "the client left before its answer")
            return [future.result() for future in futures]
        finally:
            gone.cancel()
            for future in futures:
                future.cancel()
            self._count_queued(-len(images))

    def _check_queue(self, images: int) -> None:
        now = time.monotonic()
        limit = self._overload_queue if now - self._refused_at[0] < 1 else self._max_queue
        # An idle worker takes any request within the file limit, or some could never succeed.
        if self._queued and self._queued + images > limit:
            self._refused_at.append(now)
            raise Refusal("overloaded", f"the queue of {limit} images is full. Try again in a moment.")

    def _count_queued(self, change: int) -> None:
        self._queued += change
        self._queue_depth.set(self._queued)

    def _authorize(self, request: Request) -> None:
        if self._settings.api_key is None:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        expected = self._settings.api_key.get_secret_value().strip().encode()
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), expected):
            raise Refusal("unauthorized", "send the API key in the header `Authorization: Bearer KEY`")

    def _pick(self, wanted: str | None) -> Model:
        for model in self._models:
            if wanted in (None, model.name, model.id):
                return model
        raise Refusal("unknown_model", f"no such model. Use one of: {', '.join(m.name for m in self._models)}")


def refuse(refusal: Refusal) -> Response:
    telemetry.ERRORS.labels(refusal.code).inc()
    return refusal.response()
