"""Augmentation of a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

DRAWS = 6  # uniform numbers per image
_SMALLEST_SIDE = 0.75  # crops stay mild, since a crop can remove the tagged object
_LIGHT_CHANGE = 0.2


def augment(pixels: Tensor, draws: Tensor) -> Tensor:
    """A crop, a mirror and a change of brightness: uint8 [B, S, S, 3] to float, in the same range and layout."""
    sides = 1 - (1 - _SMALLEST_SIDE) * draws[:, 0:2]
    centres = (1 - sides) * (2 * draws[:, 2:4] - 1)
    size = pixels.shape[1]
    steps = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=pixels.device)
    across = centres[:, :1] + sides[:, :1] * steps * torch.where(draws[:, 4:5] < 0.5, -1, 1)
    down = centres[:, 1:] + sides[:, 1:] * steps
    grid = torch.stack(torch.broadcast_tensors(across[:, None, :], down[:, :, None]), dim=-1)
    cropped = grid_sample(pixels.permute(0, 3, 1, 2).float(), grid, padding_mode="border", align_corners=False)
    brightness = 1 + _LIGHT_CHANGE * (2 * draws[:, 5] - 1)
    cropped = cropped.mul_(brightness[:, None, None, None]).clamp_(max=255)
    return cropped.permute(0, 2, 3, 1).contiguous()
