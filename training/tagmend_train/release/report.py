"""A run's one-page report."""

import base64
import io
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from tagmend_train.engine.best import Description
from tagmend_train.pages import render_page
from tagmend_train.release.card import WEAK


def write_report(
    path: Path,
    summary: dict[str, Any],
    best: Description,
    history: list[dict[str, Any]],
    given_ap: NDArray[np.floating],
) -> None:
    """`given_ap` is each tag's average precision on the held-out photos, against their given labels."""
    rows = [
        {"tag": tag, "given": given, "threshold": threshold, "given_AP": None if np.isnan(ap) else 100 * ap}
        | summary["tags"][tag]
        for tag, given, threshold, ap in zip(best.tags, best.positives, summary["thresholds"], given_ap, strict=True)
    ]
    rows.sort(key=lambda row: (row["verdict"] != WEAK, -row["given"]))
    render_page("report.html", path, summary=summary, best=best, rows=rows, plots=_plots(best, history))


def _plots(best: Description, history: list[dict[str, Any]]) -> str:
    """As base64 SVG."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    loss, quality = figure.subplots(1, 2)
    for stage, records in groupby(history, key=lambda record: record["stage"]):
        epochs, losses, scores = zip(*((r["epoch"], r["loss"], r["holdout_mAP"]) for r in records), strict=True)
        loss.plot(epochs, losses, marker="o", label=stage)
        quality.plot(epochs, scores, marker="o")
    quality.plot(best.epoch, best.holdout_mAP, "k*", markersize=14, label="exported")
    for axes, title in ((loss, "Training loss"), (quality, "Hold-out mAP on the given labels")):
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in figure.axes:
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()
