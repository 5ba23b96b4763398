"""Trains every case on however many ranks run this, and saves what each rank ends with."""

import sys
from pathlib import Path

import torch
from tiny_run import train, weights_of

from tagmend_train.methods import METHODS
from tagmend_train.runtime.world import World

CASES = {f"{method}-{tune}": {"method": method, "tune": tune} for method in METHODS for tune in ("head", "full")}
CASES["accumulated"] = {"method": "bce", "tune": "full", "accumulate": 2}
CASES["batch-norm"] = {"method": "rfhnn", "tune": "full", "backbone": "test_resnet"}


def probe(data, folder, case):
    gradients = []

    def watch(record, head, problem):
        if isinstance(head, torch.nn.Module) and not gradients:
            gradients.extend(weight.grad.clone() for weight in head.parameters() if weight.grad is not None)

    settings = CASES[case] | {"epochs": 3, "batch_size": 32, "global_batch": 32, "holdout": 0.34}
    fitted = train(data, folder, observer=watch, **settings)
    problem = fitted.method.problem
    scored = problem.feed.map(lambda _, rows: torch.from_numpy(rows), problem.holdout_rows)
    return {
        "weights": weights_of(fitted),
        "gradients": gradients,
        "metrics": [[record["loss"], record["holdout_mAP"]] for record in fitted.history],
        "scored": scored.tolist(),
        "holdout": problem.holdout_rows.tolist(),
    }


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    world = World("fp32")
    torch.save({case: probe(data, out / case, case) for case in CASES}, out / f"rank{world.rank}.pt")
