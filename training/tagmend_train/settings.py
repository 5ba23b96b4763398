"""Everything that decides a training run. A recipe is a YAML file of these keys."""

from dataclasses import dataclass, field, fields
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import yaml

from tagmend.errors import TagmendError
from tagmend_train.data.noise import Noise
from tagmend_train.options import Options, build, require

RECIPES = resources.files("tagmend_train") / "recipes"

# These change how a run is carried out or reported, not its model, so they may differ on --resume.
OPERATIONAL = {
    "accumulate",
    "cache_gb",
    "checkpoint_minutes",
    "compile",
    "max_unreadable",
    "target_precision",
    "threads",
    "trackers",
}


@dataclass(frozen=True)
class Settings:
    method: str = "mend"
    options: dict[str, Any] = field(default_factory=dict)  # the method's own
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    weights: str | None = None
    image_size: int = 224
    tune: Literal["head", "full"] = "head"
    epochs: int | None = None
    noise: str | None = None
    seed: int = 0
    holdout: float = 0.1
    patches: int = 96
    batch_size: int | None = None
    global_batch: int | None = None
    accumulate: int = 1
    optimizer: Literal["adamw", "sgd"] = "adamw"
    lr: float = 4e-3
    weight_decay: float | None = None
    backbone_lr: float | None = None
    backbone_weight_decay: float = 0.01
    mixed_precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    compile: bool | None = None
    target_precision: float | None = None
    max_unreadable: float = 0.05
    cache_gb: float = 100.0
    checkpoint_minutes: float = 10.0
    threads: int | None = None
    trackers: str | None = None

    def __post_init__(self) -> None:
        require(self, 1, 1e6, "epochs", "patches", "batch_size", "global_batch", "accumulate", "threads")
        require(self, 16, 2048, "image_size")
        require(self, 0, 2**32 - 1, "seed")
        require(self, 0.01, 0.5, "holdout")
        require(self, 0.01, 0.999, "target_precision")
        require(self, 0, 1, "max_unreadable")
        require(self, 0, 1e30, "lr", "backbone_lr", "weight_decay", "backbone_weight_decay")
        require(self, 0, 1e9, "cache_gb", "checkpoint_minutes")
        if self.noise is not None:
            Noise.parse(self.noise)

    def method_options(self, kind: type[Options]) -> Options:
        return build(kind, self.options, f"The method {self.method}", other_names=vars(self))


def resolve_settings(recipe: str | None, overrides: dict[str, Any]) -> Settings:
    """The defaults, under the recipe, under `overrides`. A key that is no setting is an option of the method."""
    values = _read_recipe(recipe) if recipe else {}
    values, overrides = _in_lower_case(values), _in_lower_case(overrides)
    if "method" in overrides and overrides["method"] != values.get("method", Settings.method):
        values.pop("options", None)  # they belong to the recipe's method
    known = {setting.name for setting in fields(Settings)}
    settings = build(Settings, values | {key: value for key, value in overrides.items() if key in known}, "Training")
    settings.options.update({key: value for key, value in overrides.items() if key not in known})
    return settings


def _in_lower_case(values: dict[str, Any]) -> dict[str, Any]:
    """The papers write MLLSC and SGD."""
    keywords = ("method", "tune", "optimizer", "mixed_precision")
    return values | {key: values[key].lower() for key in keywords if isinstance(values.get(key), str)}


def recipe_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in RECIPES.iterdir() if file.name.endswith(".yaml"))


def _read_recipe(recipe: str) -> dict[str, Any]:
    file = RECIPES / f"{recipe}.yaml" if recipe in recipe_names() else Path(recipe)
    if not file.is_file():
        raise TagmendError(f"There is no recipe {recipe!r}. Give a YAML file or one of: {', '.join(recipe_names())}.")
    try:
        values = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise TagmendError(f"The recipe {recipe} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise TagmendError(f"The recipe {recipe} must hold lines of the form `setting: value`.")
    return values
