"""What latency do 1, 8 and 64 clients see, and Poisson arrivals at a fixed rate, for small and 12 MP photos?"""

import io
from collections.abc import Iterator

from launching import print_table
from PIL import Image
from serving_harness import (
    SERVICE,
    SUMMARY_COLUMNS,
    Photos,
    Server,
    absolute,
    closed_loop,
    drive,
    open_loop,
    parser_for,
    right_per_second,
    serve,
    summary,
)

LOAD = 0.7  # the fixed arrival rate, as a share of what 64 clients got


def enlarge(file: bytes) -> bytes:
    """12 MP, with grain, since a smooth enlargement is far smaller and quicker to decode than a camera's file."""
    photo = Image.open(io.BytesIO(file)).convert("RGB").resize((4000, 3000))
    grain = Image.effect_noise(photo.size, 64).convert("RGB")
    large = io.BytesIO()
    Image.blend(photo, grain, 0.1).save(large, "JPEG", quality=90)
    return large.getvalue()


def rows(server: Server, name: str, photos: Photos, seconds: float) -> Iterator[list[str]]:
    name = f"{name}, {sum(map(len, photos.files)) / len(photos.files) / 1e6:.2f} MB"
    for clients in (1, 8, 64):
        replies = drive(server, photos, lambda client, clients=clients: closed_loop(client.ask, clients, seconds))  # type: ignore[misc]
        yield [name, f"{clients} clients", *summary(replies)]
    rate = LOAD * right_per_second(replies)
    replies = drive(server, photos, lambda client: open_loop(client.ask, rate, seconds))
    yield [name, f"{rate:.0f} arrivals/s", *summary(replies)]


def main() -> None:
    parser = parser_for(__doc__, 10, "per row")
    parser.add_argument("bundle", type=absolute)
    args = parser.parse_args()
    sets = {"as given": args.photos, "enlarged to 12 MP": [enlarge(file) for file in args.photos[:8]]}
    with serve(SERVICE, TAGMEND_MODEL=args.bundle) as server:
        table = (
            row for name, files in sets.items() for row in rows(server, name, Photos(files, args.bundle), args.seconds)
        )
        print_table(["photos", "load", *SUMMARY_COLUMNS], table)


if __name__ == "__main__":
    main()
