"""What does each bundle and precision give in mAP, and what does it cost in images a second?"""

from pathlib import Path

from launching import print_table
from matplotlib.figure import Figure
from serving_harness import absolute, engine_speed, parser_for

from tagmend import Tagger
from tagmend.bundle import read_manifest
from tagmend.engine import resolve_device
from tagmend.hardware import cpu_count
from tagmend_train.data.readers.source import read_labels
from tagmend_train.release.evaluation import evaluate_bundle

MARKERS = {"fp32": "o", "fp16": "s", "int8": "^"}


def main() -> None:
    parser = parser_for(__doc__, 5, "per point, for its speed")
    parser.add_argument("bundles", nargs="+", type=absolute)
    parser.add_argument("--test", required=True, help="labelled photos, for the mAP")
    parser.add_argument("--plot", type=Path, help="a .svg or .png file to write")
    args = parser.parse_args()
    table, device = read_labels(args.test), resolve_device("auto")
    precisions = ("fp32", "int8" if device == "cpu" else "fp16")
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, rows = figure.subplots(), []
    for bundle in args.bundles:
        points = {}
        for precision in (precision for precision in precisions if precision in read_manifest(bundle).variants):
            tagger = Tagger(bundle, precision)
            speed, quality = engine_speed(tagger, args.photos, args.seconds), evaluate_bundle(tagger, table)["mAP"]
            points[precision] = speed, quality
            change = f"{quality - points['fp32'][1]:+.2f}"
            rows.append([bundle.name, tagger.manifest.image_size, precision, f"{speed:.1f}", f"{quality:.2f}", change])
        [line] = axes.plot(*zip(*points.values(), strict=True), label=bundle.name)
        for precision, point in points.items():
            axes.plot(*point, MARKERS[precision], color=line.get_color())
    print_table(["bundle", "px", "precision", "images/s", "mAP", "against fp32"], rows)
    if args.plot:
        for precision in precisions:
            axes.plot([], [], MARKERS[precision], color="grey", label=precision)
        where = f"{cpu_count()} cores" if device == "cpu" else "one GPU"
        axes.set(xlabel=f"images/s from JPEG bytes, {where}", ylabel="mAP", xlim=(0, None))
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(args.plot)


if __name__ == "__main__":
    main()
