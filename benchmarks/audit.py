"""How well are wrong labels found, and what is a review worth? DATA's labels stand for the truth.

python benchmarks/audit.py ranking DATA --noise swap:0.3 swap:0.6     # beside cleanlab, from the `bench` extra
python benchmarks/audit.py review DATA --test DATA                    # and the spot check's coverage
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch
from launching import print_table
from trial import Data, add_data_arguments, load_data, settings_for, train_and_test

from tagmend.metrics import average_precision, decision_metrics
from tagmend_train.audit.scan import Scan, scan
from tagmend_train.audit.spot_check import draw_sample, estimate
from tagmend_train.config.settings import Settings, resolve_settings
from tagmend_train.data.corruption import Corruption
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import Labels, LabelTable
from tagmend_train.features.photo_set import observe
from tagmend_train.methods import DEFAULT_METHOD
from tagmend_train.release.finish import TrainedRun
from tagmend_train.runtime.world import World

REVIEWED, FIRST, SPOT_CHECKS, SPOT_CHECK_SIZE = 2000, 500, 200, 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question", choices=["ranking", "review"])
    add_data_arguments(parser)
    parser.add_argument("--noise", nargs="+", default=["swap:0.3"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    data = load_data(args) if args.question == "review" else None
    table, rows = data.train if data else read_labels(args.data, args.split), []
    for noise in args.noise:
        results = defaultdict(list)
        for seed in range(args.seeds):
            settings = resolve_settings(None, settings_for(DEFAULT_METHOD, noise, seed, args.set), DEFAULT_METHOD)
            scanned = scan(settings, observe(table, settings), World())
            if scanned.photos.skipped:
                raise SystemExit("The benchmarks need every photo to be readable.")
            for name, value in (review(scanned, settings, data) if data else ranking(scanned, table)).items():
                results[name].append(value)
        rows.append([noise, *(f"{np.mean(values):.3f} ± {np.std(values):.3f}" for values in results.values())])
    print_table(["noise", *results], rows)


def ranking(scanned: Scan, table: LabelTable) -> dict[str, float]:
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    observed, survey = scanned.photos.table.labels, scanned.survey
    wrong = np.where(observed < 0, -1, observed != table.labels).ravel()
    issues, ours = scanned.issues(least_score=0), np.zeros(observed.shape)
    ours[issues.rows, issues.columns] = issues.score
    given = [np.flatnonzero(row == 1).tolist() for row in observed]

    def cleanlab(probs: torch.Tensor) -> float:
        return average_precision(-get_label_quality_scores_per_class(given, probs.double().numpy()).ravel(), wrong)

    logits = survey.out_of_fold_logits(survey.problem.feed, np.arange(len(table)))
    return {
        "AUPRC": average_precision(ours.ravel(), wrong),
        f"precision in the first {FIRST}": (issues.given != table.labels[issues.rows, issues.columns])[:FIRST].mean(),
        "cleanlab on a linear model": cleanlab(linear_probs(scanned.whole_image_features(), observed)),
        "cleanlab on our scores": cleanlab(survey.noise_model().probs(logits)),
    }


def linear_probs(features: torch.Tensor, observed: Labels) -> torch.Tensor:
    """Five-fold logistic regression, at the penalty whose out-of-fold scores fit the given labels best."""
    features, targets = features.float() - features.float().mean(0), torch.from_numpy(observed == 1).float()
    features, folds = features / features.std(), torch.arange(len(features)) % 5
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits

    def fitted(rows: torch.Tensor, penalty: float) -> torch.nn.Linear:
        model, inputs, wanted = torch.nn.Linear(features.shape[1], targets.shape[1]), features[rows], targets[rows]
        model.weight.data.zero_()
        model.bias.data = wanted.mean(0).logit(1e-4)
        optimizer = torch.optim.LBFGS(model.parameters(), max_iter=25, line_search_fn="strong_wolfe")

        def cost() -> torch.Tensor:
            optimizer.zero_grad()
            total = cross_entropy(model(inputs), wanted, reduction="sum") + penalty * model.weight.square().sum()
            total.backward()
            return total.detach()

        optimizer.step(cost)
        return model.requires_grad_(False)

    candidates = {penalty: torch.empty_like(targets) for penalty in (30, 100, 300)}
    for penalty, logits in candidates.items():
        for fold in range(5):
            logits[folds == fold] = fitted(folds != fold, penalty)(features[folds == fold])
    return min(candidates.values(), key=lambda logits: cross_entropy(logits, targets)).sigmoid()


def review(scanned: Scan, settings: Settings, data: Data) -> dict[str, float]:
    truth, first = data.train.labels, scanned.issues()[:REVIEWED]
    known = np.argwhere(truth >= 0)
    choices = {
        "suspect": np.stack([first.rows, first.columns], axis=1),
        "random": np.random.default_rng(settings.seed).choice(known, REVIEWED, replace=False),
    }
    options = settings.model_dump(exclude_unset=True)
    before = train_and_test(data, **options)
    results = {"mAP": before.summary["test"]["mAP"]}
    for name, cells in choices.items():
        answers = [{"image": data.train.names[r], "tag": data.train.tags[c], "label": truth[r, c]} for r, c in cells]
        after = train_and_test(data, corrections=pa.Table.from_pylist(answers), **options)
        results[f"gain from {name} pairs"] = after.summary["test"]["mAP"] - results["mAP"]
    return results | coverage(before, replace(data.test, labels=data.test.labels.clip(0)), settings)


def coverage(run: TrainedRun, test: LabelTable, settings: Settings) -> dict[str, float]:
    thresholds, observed = (
        np.array(run.summary["thresholds"]),
        Corruption.parse(settings.noise).apply(test.labels, settings.seed),
    )
    real, results = decision_metrics(run.test_probs >= thresholds, test.labels), defaultdict(list)
    for draw in range(SPOT_CHECKS):
        strata = draw_sample(run.test_probs, thresholds, observed, run.test_probs, SPOT_CHECK_SIZE, draw)
        found = estimate(strata, [[int(test.labels[cell]) for cell in stratum.sample] for stratum in strata])
        for name, key in (("precision", "OP"), ("recall", "OR")):
            results[f"{name} covered"].append(found[name].low <= real[key] <= found[name].high)
            results[f"{name} interval"].append(found[name].high - found[name].low)
    return {name: np.mean(values) for name, values in results.items()}


if __name__ == "__main__":
    main()
