"""Any timm model as one function from uint8 pixels to tokens."""

import hashlib
from collections.abc import Iterable
from typing import Any, Self

import timm
import torch
from timm.layers import get_channel_dim
from torch import Tensor, nn

from tagmend.errors import TagmendError

RANDOM_WEIGHTS = "random"


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    @torch.inference_mode(False)  # also under a caller's no_grad, since unused parts are found by their gradients
    def __init__(self, name: str, image_size: int, weights: str | None = None) -> None:
        """`weights` is a file, "random", or None for the model's pretrained weights from the hub."""
        super().__init__()
        self.name, self.image_size = name, image_size
        self.net = _create(name, image_size, weights)
        self.prefix_tokens = getattr(self.net, "num_prefix_tokens", 0)
        self.channel_axis = get_channel_dim(getattr(self.net, "output_fmt", "NCHW"))
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, 255 * torch.tensor(self.net.pretrained_cfg[statistic]).view(1, 3, 1, 1))
        self.eval().to(memory_format=torch.channels_last)
        try:
            tokens = self(torch.zeros(1, image_size, image_size, 3, dtype=torch.uint8))
        except (RuntimeError, AssertionError) as error:
            raise TagmendError(f"{name} cannot take {image_size} px images ({error}). Change --image-size.") from error
        self.patches, self.width = tokens.shape[1] - 1, tokens.shape[2]
        # Parts that only timm's own classifier uses would stall gradient synchronisation.
        tokens.sum().backward()
        self.unused = [name for name, parameter in self.named_parameters() if parameter.grad is None]
        self.zero_grad()
        self.digest = _digest(self.state_dict().values())  # of the weights as loaded

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(requires_grad and name not in self.unused)
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        """[B, S, S, 3] in 0..255 to [B, 1 + patches, width]; token 0 stands for the whole image."""
        features = self.net.forward_features((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        if features.ndim == 4:
            features = features.movedim(self.channel_axis, -1).flatten(1, 2)
        elif self.prefix_tokens == 1:
            return features
        elif self.prefix_tokens:
            return torch.cat([features[:, :1], features[:, self.prefix_tokens :]], dim=1)
        return torch.cat([features.mean(1, keepdim=True), features], dim=1)


def check_backbone_name(name: str) -> None:
    if not timm.is_model(name) and ":" not in name:
        raise TagmendError(f"timm has no model called {name!r}. `timm.list_models(pretrained=True)` lists the names.")


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]


def _create(name: str, image_size: int, weights: str | None) -> Any:
    check_backbone_name(name)
    options: dict[str, Any] = {"pretrained": weights != RANDOM_WEIGHTS, "num_classes": 0}
    if weights not in (None, RANDOM_WEIGHTS):
        options["pretrained_cfg_overlay"] = {"file": weights, "custom_load": False}
    try:
        try:
            return timm.create_model(name, img_size=image_size, **options)
        except TypeError:  # convolutional models take any size, and no argument for it
            return timm.create_model(name, **options)
    except Exception as error:  # the hub, the file formats and timm each raise their own kinds
        raise TagmendError(
            f"Cannot load the weights of {name}: {error}\n"
            "Check the name and the network, or give a file with --weights."
        ) from error
