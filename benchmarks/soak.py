"""Does the service stay right, small and quick under steady load with 10% bad uploads and bursts of 10x capacity?"""

import asyncio
import random
import statistics
import sys
import time

import psutil
from launching import print_table
from serving_harness import (
    SERVICE,
    Client,
    Photos,
    Reply,
    absolute,
    closed_loop,
    drive,
    open_loop,
    parser_for,
    right_per_second,
    serve,
)

BAD_SHARE = 0.1
BURST_SECONDS = 2
LONE_SECONDS = 3
STEADY_LOAD = 0.6
NORMAL = 2  # a latency within this factor of the lone client's median counts as normal
MEMORY_GROWTH = 1.15


def recovery_seconds(lone: list[Reply], burst_end: float, normal: float) -> float:
    """From the burst's last arrival until the lone client sent the first of three normal requests in a row."""
    fine = [reply.right and reply.seconds <= NORMAL * normal for reply in lone]
    first = next((index for index in range(len(fine) - 2) if all(fine[index : index + 3])), None)
    return float("inf") if first is None else lone[first].sent - burst_end


def main() -> None:
    parser = parser_for(__doc__, 600, "in all")
    parser.add_argument("bundle", type=absolute)
    parser.add_argument("--bursts", type=int, default=20)
    args = parser.parse_args()
    photos, rng = Photos(args.photos, args.bundle), random.Random(0)
    junk = [b"", b"<html>not a photo</html>", rng.randbytes(200_000), photos.files[0][:400]]
    recoveries: list[float] = []
    memory: list[float] = []

    async def soak(client: Client) -> list[Reply]:
        capacity = right_per_second(await closed_loop(client.ask, 8, LONE_SECONDS))
        normal = statistics.median(reply.seconds for reply in await closed_loop(client.ask, 1, LONE_SECONDS))
        replies: list[Reply] = []

        async def mixed() -> Reply:
            return await client.ask(rng.choice(junk) if rng.random() < BAD_SHARE else None)

        async def lone_client(burst_end: float) -> list[Reply]:
            await asyncio.sleep(burst_end - time.perf_counter())
            return await closed_loop(client.ask, 1, LONE_SECONDS)

        steady_seconds = max(1, args.seconds / args.bursts - BURST_SECONDS - LONE_SECONDS)
        for _ in range(args.bursts):
            replies += await open_loop(mixed, STEADY_LOAD * capacity, steady_seconds)
            end = time.perf_counter() + BURST_SECONDS
            burst, lone = await asyncio.gather(open_loop(mixed, 10 * capacity, BURST_SECONDS), lone_client(end))
            replies += burst + lone
            recoveries.append(recovery_seconds(lone, max(reply.sent for reply in burst), normal))
            memory.append(sum(worker.memory_info().rss for worker in psutil.Process(server.pid).children()) / 1e6)
        return replies

    with serve(SERVICE, TAGMEND_MODEL=args.bundle) as server:
        replies = drive(server, photos, soak)
    failed = sum(not 0 < reply.status < 500 for reply in replies)
    wrong = sum(not reply.right and reply.status != 429 and 0 < reply.status < 500 for reply in replies)
    checks = [
        ("requests", len(replies), True),
        ("refused with 429", sum(reply.status == 429 for reply in replies), True),
        ("5xx or broken connections", failed, not failed),
        ("wrong answers", wrong, not wrong),
        (
            "MB after the first and last burst",
            f"{memory[0]:.0f}, {memory[-1]:.0f}",
            memory[-1] < MEMORY_GROWTH * memory[0],
        ),
        ("slowest recovery, s", f"{max(recoveries):.2f}", max(recoveries) <= 1),
    ]
    print_table(["measure", "value", "passes"], ([name, value, "yes" if ok else "NO"] for name, value, ok in checks))
    sys.exit(not all(ok for *_, ok in checks))


if __name__ == "__main__":
    main()
