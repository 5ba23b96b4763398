"""How does each method stand up to label noise? Methods × noise × seeds on any data set; resumable.

python benchmarks/noise.py train.csv --test test.csv --out results/noise
python benchmarks/noise.py train.csv --test test.csv --out results/noise --study margin
"""

import argparse
import itertools
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from trial import Results, add_data_arguments, load_data, run_trial, settings_for

from tagmend_train.methods import METHODS

Result = dict[str, Any]

_STEPS = (0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)
_PARTS = ("feature_hypergraph", "label_hypergraph", "label_space", "transition")

# Each study's variants and noise. They run with one seed.
STUDIES = {
    "errors": (["bce", "focal", "splc", "mllsc"], ["swap:0.3"]),  # MLLSC's Figure 2
    "bases": (  # its Table 3
        [f"{method} base={base}" for method in ("splc", "mllsc") for base in ("bce", "focal", "asl", "margin_focal")],
        ["swap:0.4"],
    ),
    "thresholds": (  # Table 4
        [f"mllsc adaptive=false {name}={value}" for name in ("tau", "tau_prime") for value in _STEPS]
        + ["mllsc adaptive=false tau=0.4 tau_prime=0.7", "mllsc adaptive=false tau=0.7 tau_prime=0.4", "mllsc"],
        ["swap:0.4"],
    ),
    "margin": ([f"mllsc margin={value}" for value in (0, 0.5, 1, 1.5, 2)], ["swap:0.4"]),  # Table 5
    "gamma": ([f"mllsc gamma={value}" for value in (0, 1, 2, 4)], ["swap:0.4"]),  # Table 6
    "rfhnn": (
        ["rfhnn", *(f"rfhnn {part}=false" for part in _PARTS), "rfhnn vectors=random", "mlgcn pooling=patch"],
        ["none", "swap:0.6"],
    ),
    "mend": (
        ["mend", "mend relabel=false epochs=6", "mend names=false", "mend margin=0", "mend folds=2"],
        ["none", "swap:0.6"],
    ),
    "kinds": (
        ["mend", "asl", "mllsc", "rfhnn"],
        ["flip:0.2,0.3", "missing:0.5", "frequent:0.4", "confuse:0.3", "uneven:0.4", "single:0.4"],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, help="the folder for results.jsonl, tables and plots")
    parser.add_argument("--study", choices=STUDIES, help="an ablation, in place of --methods and --noise")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), help='such as mend "mllsc base=asl"')
    parser.add_argument("--noise", nargs="+", default=["none", "swap:0.3", "swap:0.6"])
    parser.add_argument("--seeds", type=int, help="default: 3, or 1 in a study")
    parser.add_argument("--show", nargs="+", default=["mAP", "OF1"], help="keys of results.jsonl to tabulate")
    args = parser.parse_args()
    variants, noises = STUDIES[args.study] if args.study else (args.methods, args.noise)
    results = collect(args, variants, noises, args.seeds or (1 if args.study else 3))
    name = args.study or "methods"
    text = "\n\n".join(table(results, key) for key in args.show)
    (args.out / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    print(text)
    (plot_errors if args.study == "errors" else plot_noise)(results).savefig(args.out / f"{name}.png", dpi=110)


def collect(args: argparse.Namespace, variants: list[str], noises: list[str], seeds: int) -> list[Result]:
    results, data, curves = Results(args.out), load_data(args), args.study == "errors"
    source = [args.data, args.split, args.test, args.test_split, args.dev, args.images, args.set, curves]
    return [
        results.get(
            {"source": source, "variant": variant, "noise": noise, "seed": seed},
            partial(run_trial, settings_for(variant, noise, seed, args.set), data, curves),
        )
        for seed, variant, noise in itertools.product(range(seeds), variants, noises)
    ]


def grouped(results: list[Result], name: str) -> dict[str, dict[str, list[float]]]:
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        values[result["key"]["variant"]][result["key"]["noise"]].append(result[name])
    return values


def table(results: list[Result], name: str) -> str:
    rows = grouped(results, name)
    noises = list(next(iter(rows.values())))
    digits = 3 if "error" in name else 1

    def cell(values: list[float]) -> str:
        return f"{np.mean(values):.{digits}f}" + (f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else "")

    lines = [[name, *noises], ["---"] * (1 + len(noises))]
    lines += [[f"`{variant}`", *(cell(row[noise]) for noise in noises)] for variant, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot_noise(results: list[Result]) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, name, title in zip(panels, ("mAP", "OF1"), ("Ranking", "At the model's thresholds"), strict=True):
        for variant, row in grouped(results, name).items():
            values = np.array(list(row.values()))
            axes.errorbar(list(row), values.mean(1), values.std(1), marker="o", capsize=3, label=variant)
        axes.set(title=title, xlabel="label noise", ylabel=name)
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right")
    return figure


def plot_errors(results: list[Result]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("false_positives", "false_negatives"), strict=True):
        for result in results:
            counts = [epoch[name] for epoch in result["curves"]]
            axes.plot(range(1, len(counts) + 1), counts, marker="o", label=result["key"]["variant"])
        axes.set(title=f"{name.replace('_', ' ').capitalize()} on the training photos", xlabel="epoch", ylim=0)
        axes.legend()
    return figure


if __name__ == "__main__":
    main()
