"""The lines that several commands print about a summary."""

from collections.abc import Iterator, Mapping
from typing import Any

_SHOWN_DISAGREEMENTS = 10


def in_percent(interval: Mapping[str, float] | None) -> str:
    return "not known" if interval is None else "{value:.0%} ({low:.0%} to {high:.0%})".format(**interval)


def describe_labels(summary: Mapping[str, Any]) -> str:
    missing, wrong = summary["estimates"]["missing"], summary["estimates"]["wrong"]
    if missing:
        return f"Labels       {in_percent(missing)} of true tags are missing, {in_percent(wrong)} of given ones wrong"
    look = "they look incomplete, and " if summary["labels_look_incomplete"] else ""
    return f"Labels       {look}only answers can tell how many are missing or wrong"


def describe_target(target: Mapping[str, Any]) -> str:
    outcome = (
        "is met" if target["assured"] else "is aimed at, but not assured: that takes a training with enough answers"
    )
    return f"Precision    {100 * target['asked']:g}% {outcome}"


def describe_corrections(corrections: Mapping[str, Any]) -> Iterator[str]:
    if not corrections["files"]:
        return
    yield f"Corrections  {corrections['applied']:,} pairs from {', '.join(corrections['files'])}"
    if one_sided := corrections["applied"] - corrections["calibrating"]:
        yield f"             {one_sided:,} look like noticed errors, so they are applied but calibrate nothing"
    for pair in corrections["disagreements"][:_SHOWN_DISAGREEMENTS]:
        yes, no = ", ".join(pair["yes"]), ", ".join(pair["no"])
        yield f"Disagree     {pair['tag']} on {pair['image']}: yes in {yes}; no in {no}"
    if (more := len(corrections["disagreements"]) - _SHOWN_DISAGREEMENTS) > 0:
        yield f"             and {more:,} more, which the summary's JSON file lists"
