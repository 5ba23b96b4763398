"""The part of MPVAE that predicts: the feature encoder, the decoder and the probit output."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from tagmend_train.heads.base import Head

LATENT = 50
NOISE_RANK = 10


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.1))]
    return nn.Sequential(*layers[:-2])


def normal_cdf(values: Tensor) -> Tensor:
    """Kept off 0 and 1, so that its logarithms stay finite."""
    return 0.5 + (0.5 - 1e-6) * torch.erf(values * 0.5**0.5)


class ProbitHead(Head):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, tags: int) -> None:
        super().__init__(width=width, tags=tags)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.tensor(1.0))
        self.encoder = perceptron(width, 256, 512, 256, 2 * LATENT)  # a Gaussian's mean and log variance
        self.decoder = perceptron(width + LATENT, 256, 512, tags)
        self.noise = nn.Parameter(0.05 * torch.randn(tags, NOISE_RANK))

    def features(self, tokens: Tensor) -> Tensor:
        return (tokens[:, 0].float() - self.mean) / self.spread

    def decode(self, features: Tensor, latent: Tensor) -> Tensor:
        return self.decoder(torch.cat([features, latent], dim=1)).float()

    def forward(self, tokens: Tensor) -> Tensor:
        """No sampling: the latent is its mean, and the probit noise is integrated out."""
        features = self.features(tokens)
        means = self.decode(features, self.encoder(features)[:, :LATENT].float())
        # 1.7 x is the logit closest to Φ(x), and unlike logit(Φ(x)) it never saturates.
        return 1.7 * means / (1 + self.noise.square().sum(1)).sqrt()
