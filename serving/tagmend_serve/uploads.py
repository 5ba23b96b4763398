"""Reads a request's images and options, within the limits. Nothing here opens a path or a URL."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from tagmend_serve.refusals import Refusal
from tagmend_serve.settings import Settings

FILES_FIELD = "images"
RAW_NAME = "body"


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str | None = None
    top_k: int | None = Field(default=None, ge=1)
    threshold: float | None = Field(default=None, ge=0, le=1)
    scores: bool = False


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, bytes]]  # name and content
    options: Options
    raw: bool


def parse_options(pairs: Iterable[tuple[str, object]]) -> Options:
    given: dict[str, object] = {}
    for name, value in pairs:
        if name in given:
            raise Refusal("bad_request", f"{name} is given twice")
        given[name] = value
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        known = f"unknown option. Use any of: {', '.join(Options.model_fields)}"
        cause = known if problem["type"] == "extra_forbidden" else problem["msg"]
        raise Refusal("bad_request", f"{''.join(map(str, problem['loc']))}: {cause}") from error


class _WholeFormParser(MultiPartParser):
    """Starlette's own accepts a form that stops early, and drops the part that it was reading."""

    def __init__(self, headers: Headers, chunks: AsyncGenerator[bytes, None], max_files: int) -> None:
        super().__init__(headers, self._until_closed(chunks), max_files=max_files, max_fields=16)
        self._is_closed = False

    def on_end(self) -> None:
        self._is_closed = True

    async def _until_closed(self, chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
        async for chunk in chunks:
            yield chunk
        if not self._is_closed:
            raise MultiPartException("the form ends before its closing boundary")


class UploadReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._buffered = 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[Upload]:
        """The body counts against the worker's buffer until the block ends."""
        options = parse_options(request.query_params.multi_items())
        # Only bytes that arrive are counted, or idle connections could claim the whole buffer.
        declared = int(request.headers.get("content-length", 0))
        self._check_room(declared, declared)
        received = 0

        async def chunks() -> AsyncGenerator[bytes, None]:
            nonlocal received
            async for chunk in request.stream():
                self._check_room(received + len(chunk), len(chunk))
                received += len(chunk)
                self._buffered += len(chunk)
                yield chunk

        try:
            async with asyncio.timeout(self._settings.upload_seconds):
                if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                    upload = await self._read_form(request, chunks(), options)
                else:
                    upload = Upload([(RAW_NAME, b"".join([chunk async for chunk in chunks()]))], options, raw=True)
            yield upload
        except TimeoutError as error:
            raise Refusal("upload_timeout", f"the upload took over {self._settings.upload_seconds:g} s") from error
        except ClientDisconnect as error:
            raise Refusal("client_gone", "the client left during the upload") from error
        finally:
            self._buffered -= received

    def _check_room(self, total: int, more: int) -> None:
        if total > self._settings.max_request_bytes:
            raise Refusal("request_too_large", f"a request may hold at most {self._settings.max_request_mb:g} MB")
        if self._buffered + more > self._settings.max_buffer_bytes:
            raise Refusal("overloaded", "too many uploads are in progress. Try again in a moment.")

    async def _read_form(self, request: Request, chunks: AsyncGenerator[bytes, None], query: Options) -> Upload:
        limit = self._settings.max_files
        try:
            form = await _WholeFormParser(request.headers, chunks, max_files=limit).parse()
        except MultiPartException as error:
            if error.message.startswith("Too many files"):
                raise Refusal("too_many_files", f"a request may hold at most {limit} files") from error
            raise Refusal("bad_request", error.message) from error
        except ValueError as error:
            raise Refusal("bad_request", f"the form cannot be read: {error}") from error
        files: list[tuple[str, bytes]] = []
        fields: list[tuple[str, object]] = []
        try:
            for name, value in form.multi_items():
                if isinstance(value, UploadFile) != (name == FILES_FIELD):
                    raise Refusal("bad_request", f"upload files, not paths or URLs, and only under `{FILES_FIELD}`")
                if isinstance(value, UploadFile):
                    files.append((value.filename or str(len(files)), await value.read()))
                elif value != "null":
                    fields.append((name, _unquote(value)))
        finally:
            await form.close()
        if not files:
            raise Refusal("bad_request", f"the form has no files under `{FILES_FIELD}`")
        return Upload(files, parse_options(fields).model_copy(update=query.model_dump(exclude_unset=True)), raw=False)


def _unquote(value: str) -> object:
    """BentoML's client sends each field as JSON; a browser or curl sends plain text."""
    with suppress(ValueError):
        if value.startswith('"'):
            return json.loads(value)
    return value
