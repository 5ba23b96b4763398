"""How many right answers a second does the service give, beside stock BentoML over the same model and JPEGs?"""

from importlib.util import find_spec
from pathlib import Path

from launching import print_table
from serving_harness import (
    SERVICE,
    SUMMARY_COLUMNS,
    Photos,
    Reply,
    absolute,
    closed_loop,
    drive,
    engine_speed,
    parser_for,
    right_per_second,
    serve,
    summary,
)

from tagmend import Tagger
from tagmend.hardware import cpu_count

PEERS = {"torch": "eager torch", "onnxruntime": "ONNX Runtime fp32", "openvino": "OpenVINO"}


def main() -> None:
    parser = parser_for(__doc__, 20, "per server, after a quarter as long to warm up")
    parser.add_argument("run", type=absolute, help="the training run, for the torch peer")
    parser.add_argument("bundle", type=absolute, help="its export")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    if missing := [peer for peer in args.peers if not find_spec(peer)]:
        parser.error(f"{missing[0]} is not installed: add the `bench` extra, or leave it out of --peers")
    photos = Photos(args.photos, args.bundle)

    def measure(service: str, **environment: str | Path) -> list[Reply]:
        stock = service != SERVICE
        with serve(service, **environment) as server:
            drive(server, photos, lambda client: closed_loop(client.ask, args.clients, args.seconds / 4), stock)
            return drive(server, photos, lambda client: closed_loop(client.ask, args.clients, args.seconds), stock)

    tagger = Tagger(args.bundle)
    bare = engine_speed(tagger, photos.files, args.seconds / 2)
    servers = {f"tagmend, {tagger.precision}": measure(SERVICE, TAGMEND_MODEL=args.bundle)}
    [ours] = map(right_per_second, servers.values())
    for peer in args.peers:
        replies = measure("stock_service:Stock", STOCK_PEER=peer, STOCK_RUN=args.run, STOCK_BUNDLE=args.bundle)
        servers[f"stock BentoML + {PEERS[peer]}"] = replies

    print(f"{args.bundle.name}: {cpu_count()} cores shared with {args.clients} clients, {len(photos.files)} photos\n")
    rows = ([name, *summary(r), f"{ours / max(right_per_second(r), 1e-9):.2f}x"] for name, r in servers.items())
    print_table(["server", *SUMMARY_COLUMNS, "tagmend's lead"], rows)
    print(f"\nThe bare engine does {bare:.1f} images/s from the same bytes. HTTP keeps {ours / bare:.0%} of that.")


if __name__ == "__main__":
    main()
