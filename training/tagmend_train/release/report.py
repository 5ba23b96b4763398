"""A run's one-page report."""

import base64
import io
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tagmend_train.engine.best import Description
from tagmend_train.pages import render_page


def write_report(path: Path, summary: dict[str, Any], best: Description, history: list[dict[str, Any]]) -> None:
    commonest_first = sorted(range(len(best.tags)), key=lambda tag: -best.positives[tag])
    plots = _plots(summary, best, history)
    render_page("report.html", path, summary=summary, best=best, order=commonest_first, plots=plots)


def _plots(summary: dict[str, Any], best: Description, history: list[dict[str, Any]]) -> str:
    """As base64 SVG."""
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    loss, quality, noise = figure.subplots(1, 3)
    for stage, records in groupby(history, key=lambda record: record["stage"]):
        epochs, losses, scores = zip(*((r["epoch"], r["loss"], r["holdout_mAP"]) for r in records), strict=True)
        loss.plot(epochs, losses, marker="o", label=stage)
        quality.plot(epochs, scores, marker="o")
    quality.plot(best.epoch, best.holdout_mAP, "k*", markersize=14, label="exported")
    for axes, title in ((loss, "Training loss"), (quality, "Hold-out mAP on the given labels")):
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for kind, colour in (("missing", "#12733f"), ("wrong", "#b3261e")):
        percent = [100 * share for share in summary["noise_per_tag"][kind]]
        noise.scatter([max(1, count) for count in best.positives], percent, 14, colour, label=kind)
    noise.set(title="Estimated noise per tag, %", xlabel="images with the tag", xscale="log", ylim=(-3, 100))
    for axes in figure.axes:
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()
