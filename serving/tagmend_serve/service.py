"""The BentoML service: `bentoml serve tagmend_serve.service:TagService`."""

import logging
import os
import sys
from typing import Any

import bentoml
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from starlette.types import ASGIApp

from tagmend.errors import TagmendError
from tagmend_serve.api import Api
from tagmend_serve.connections import limit_time_for_headers
from tagmend_serve.models import load_models, worker_count
from tagmend_serve.packing import ServiceImage
from tagmend_serve.routes import build_app, openapi
from tagmend_serve.settings import load_settings
from tagmend_serve.supervision import fail_server, prepare_parent
from tagmend_serve.uploads import FILES_FIELD, Options

logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)

do_not_track.cache_clear()  # `bentoml serve` asked before this package could set the variable

try:
    SETTINGS = load_settings()
    WORKERS = worker_count(SETTINGS)
except TagmendError as error:
    sys.exit(f"tagmend: {error}")

if bentoml.server_context.worker_index is None:
    prepare_parent()
else:
    limit_time_for_headers(SETTINGS.upload_seconds)


class _Service(bentoml.Service[Any]):
    """Serves and describes our own routes. BentoML's typed ones fetch URLs and read uploads of any size."""

    def to_asgi(self, is_main: bool = True) -> ASGIApp:
        return build_app(super().to_asgi(is_main), lambda: self.inner.api)

    @property
    def openapi_spec(self) -> Any:
        return openapi()

    def schema(self) -> dict[str, Any]:
        """What BentoML's client reads to offer `client.tag(images=[...])`."""
        files = {FILES_FIELD: {"type": "array", "items": {"type": "file", "format": "binary"}}}
        fields = files | Options.model_json_schema()["properties"]
        route = {
            "name": "tag",
            "route": "/v1/tag",
            "batchable": False,
            "input": {"type": "object", "properties": fields, "required": [FILES_FIELD]},
            "output": {"type": "object"},
        }
        return super().schema() | {"routes": [route]}


@bentoml.service(
    service_class=_Service,
    workers=WORKERS,
    image=ServiceImage(lock_python_packages=False),
    http={"host": "0.0.0.0" if "BENTOML_CONTAINERIZED" in os.environ else "127.0.0.1"},
)
class TagService:
    """Tags photos with one or more tagmend bundles."""

    api: Api

    @bentoml.on_deployment
    def check_models() -> None:
        """In the parent, before the port opens: a worker that failed here would be respawned for ever."""
        try:
            for model in load_models(SETTINGS, worker=0):
                logger.info("Serving %s: %s on %s", model.id, model.tagger.precision, model.tagger.engine.provider)
        except TagmendError as error:
            sys.exit(f"tagmend: {error}")

    def __init__(self) -> None:
        worker = (bentoml.server_context.worker_index or 1) - 1
        try:
            type(self).api = Api(SETTINGS, load_models(SETTINGS, worker), worker)
        except Exception as error:  # such as a second GPU, or a bundle that changed since the parent's check
            if bentoml.server_context.worker_index is not None:
                logger.critical("Stopping the server: %s", error)
                fail_server()
            raise

    @bentoml.on_shutdown
    def stop(self) -> None:
        self.api.batcher.close()
