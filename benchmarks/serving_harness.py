"""What the serving benchmarks share: servers on loopback, photos with known answers, and clients."""

import argparse
import asyncio
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import aiohttp
import numpy as np
from launching import free_port
from numpy.typing import ArrayLike

from tagmend import Tagger
from tagmend.photos import find_photos

SERVICE = "tagmend_serve.service:TagService"
MAX_PHOTOS = 50


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


@dataclass(frozen=True)
class Reply:
    status: int  # 0 where the connection failed
    right: bool
    sent: float
    seconds: float


class Photos:
    """Photos and their fp32 scores. An answer is right if it is nearer to its own photo's than to any other's."""

    def __init__(self, files: Sequence[bytes], bundle: Path) -> None:
        self.files = list(dict.fromkeys(files))
        self._expected = _logits(list(Tagger(bundle, "fp32").score(self.files)))

    def is_right(self, index: int, scores: ArrayLike) -> bool:
        return bool(np.abs(self._expected - _logits(scores)).mean(1).argmin() == index)


def _logits(scores: ArrayLike) -> np.ndarray:
    probs = np.clip(np.asarray(scores, float), 1e-6, 1 - 1e-6)
    return np.log(probs / (1 - probs))


class Client:
    """Sends the photos in turn: as raw bodies to tagmend, or as forms to a stock service."""

    def __init__(self, session: aiohttp.ClientSession, photos: Photos, stock: bool) -> None:
        self._session, self._photos, self._stock = session, photos, stock
        self._turns = itertools.cycle(range(len(photos.files)))

    async def ask(self, junk: bytes | None = None) -> Reply:
        index, sent = next(self._turns), time.perf_counter()
        body: bytes | aiohttp.FormData = self._photos.files[index] if junk is None else junk
        if self._stock:
            form = aiohttp.FormData()
            form.add_field("images", body, filename="photo.jpg", content_type="image/jpeg")
            body = form
        try:
            async with self._session.post("/tag" if self._stock else "/v1/tag?scores=true", data=body) as response:
                status, right = response.status, junk is not None and 400 <= response.status < 500
                if status == 200 and junk is None:
                    answer = await response.json()
                    scores = answer[0] if self._stock else list(answer["results"][0]["scores"].values())
                    right = self._photos.is_right(index, scores)
                await response.read()
        except aiohttp.ClientError:
            status, right = 0, False
        return Reply(status, right, sent, time.perf_counter() - sent)


Ask = Callable[[], Awaitable[Reply]]


def drive(
    server: Server, photos: Photos, load: Callable[[Client], Awaitable[list[Reply]]], stock: bool = False
) -> list[Reply]:
    async def session() -> list[Reply]:
        async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=0)) as http:
            return await load(Client(http, photos, stock))

    return asyncio.run(session())


async def closed_loop(ask: Ask, clients: int, seconds: float) -> list[Reply]:
    """Each client sends its next photo as soon as it has an answer."""
    end, replies = time.perf_counter() + seconds, []

    async def client() -> None:
        while time.perf_counter() < end:
            replies.append(await ask())

    await asyncio.gather(*(client() for _ in range(clients)))
    return replies


async def open_loop(ask: Ask, rate: float, seconds: float) -> list[Reply]:
    """Poisson arrivals, whatever the server does. Latency counts from when each request was due."""

    async def arrive(due: float) -> Reply:
        reply = await ask()
        return Reply(reply.status, reply.right, due, reply.sent + reply.seconds - due)

    rng, due, tasks = random.Random(0), time.perf_counter(), []
    for _ in range(max(1, round(rate * seconds))):
        due += rng.expovariate(rate)
        await asyncio.sleep(due - time.perf_counter())
        tasks.append(asyncio.ensure_future(arrive(due)))
    return await asyncio.gather(*tasks)


def right_per_second(replies: Sequence[Reply]) -> float:
    span = max(reply.sent + reply.seconds for reply in replies) - min(reply.sent for reply in replies)
    return sum(reply.right for reply in replies) / span


SUMMARY_COLUMNS = ("images/s", "p50 ms", "p99 ms", "wrong or refused")


def summary(replies: Sequence[Reply]) -> list[str]:
    latencies = np.percentile([1000 * reply.seconds for reply in replies if reply.right] or [np.nan], [50, 99])
    wrong = sum(not reply.right for reply in replies)
    return [f"{right_per_second(replies):.1f}", *(f"{latency:.0f}" for latency in latencies), str(wrong)]


def engine_speed(tagger: Tagger, files: Sequence[bytes], seconds: float) -> float:
    """Images a second from JPEG bytes to scores, in this process."""
    start = time.perf_counter()
    sources = itertools.takewhile(lambda _: time.perf_counter() < start + seconds, itertools.cycle(files))
    return sum(1 for _ in tagger.score(sources)) / (time.perf_counter() - start)


@contextmanager
def serve(service: str, **environment: object) -> Iterator[Server]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as home, open(Path(home, "log"), "w") as log:
        settings = {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": home} | {k: str(v) for k, v in environment.items()}
        command = [sys.executable, "-m", "bentoml", "serve", service, "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, cwd=Path(__file__).parent, env=os.environ | settings, stdout=log) as process:
            try:
                while not _is_ready(url):
                    if process.poll() is not None:
                        raise SystemExit(f"{service} did not start:\n{Path(log.name).read_text()}")
                    time.sleep(0.05)
                yield Server(url, process.pid)
            finally:
                process.terminate()


def _is_ready(url: str) -> bool:
    try:
        return build_opener(ProxyHandler({})).open(f"{url}/readyz", timeout=120).status == 200
    except OSError:
        return False


def parser_for(description: str | None, seconds: float, meaning: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--photos", required=True, type=read_photos, help="a folder of JPEG photos")
    parser.add_argument("--seconds", type=float, default=seconds, help=f"{meaning} (default: %(default)s)")
    return parser


def absolute(path: str) -> Path:
    return Path(path).absolute()


def read_photos(folder: str) -> list[bytes]:
    return [Path(path).read_bytes() for path in itertools.islice(find_photos([folder]), MAX_PHOTOS)]
