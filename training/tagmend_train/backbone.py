"""Any timm model as one function from uint8 pixels to tokens."""

import timm
import torch
from torch import Tensor, nn


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, image_size: int, pretrained: bool = True) -> None:
        super().__init__()
        extra = {"img_size": image_size} if "vit" in name else {}
        self.net = timm.create_model(name, pretrained=pretrained, num_classes=0, **extra)
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, 255 * torch.tensor(self.net.pretrained_cfg[statistic]).view(1, 3, 1, 1))
        self.width = self.net.num_features

    def forward(self, pixels: Tensor) -> Tensor:
        """[B, S, S, 3] uint8 to [B, 1 + patches, width]; token 0 stands for the whole image."""
        features = self.net.forward_features((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        if features.ndim == 3:
            return features
        patches = features.flatten(2).transpose(1, 2)
        return torch.cat([patches.mean(1, keepdim=True), patches], dim=1)
