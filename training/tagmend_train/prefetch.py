"""Loading ahead in threads. Pillow and NumPy release the interpreter lock, so no worker processes are needed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetched(load: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map(load, items)` with only a few results in memory. No threads means no loading ahead."""
    if not threads:
        yield from map(load, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(load, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
