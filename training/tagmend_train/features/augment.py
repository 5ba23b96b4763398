"""Augmentation of a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

DRAWS = 6  # uniform numbers per image
_SMALLEST_SIDE = 0.75  # crops stay mild, since a crop can remove the tagged object
_LIGHT_CHANGE = 0.2


def augment(pixels: Tensor, draws: Tensor) -> Tensor:
    """A crop, a mirror and a change of brightness: uint8 [B, S, S, 3] to float, in the same range and layout."""
    size = pixels.shape[1]
    sides = (size * (1 - (1 - _SMALLEST_SIDE) * draws[:, 0:2])).round()
    corners = ((size - sides) * draws[:, 2:4]).round()
    crop = crop_one_by_one if pixels.is_cpu else crop_at_once
    cropped = crop(pixels.permute(0, 3, 1, 2), corners, sides, draws[:, 4] < 0.5)
    brightness = 1 + _LIGHT_CHANGE * (2 * draws[:, 5] - 1)
    return cropped.mul_(brightness[:, None, None, None]).clamp_(max=255).permute(0, 2, 3, 1).contiguous()


def crop_one_by_one(images: Tensor, corners: Tensor, sides: Tensor, mirrored: Tensor) -> Tensor:
    """On a CPU, where the uint8 kernel is several times faster than sampling a grid."""
    cropped = torch.empty_like(images, dtype=torch.float)
    boxes = torch.cat([corners, corners + sides], dim=1).int().tolist()
    for index, (left, top, right, bottom) in enumerate(boxes):
        resized = interpolate(images[index : index + 1, :, top:bottom, left:right], images.shape[2:], mode="bilinear")
        cropped[index] = resized[0].flip(2) if mirrored[index] else resized[0]
    return cropped


def crop_at_once(images: Tensor, corners: Tensor, sides: Tensor, mirrored: Tensor) -> Tensor:
    """On a GPU: a few kernels for the batch, and nothing to wait for."""
    size = images.shape[2]
    shares = (torch.arange(size, device=images.device) + 0.5) / size
    inside = (sides[..., None] * shares).clamp(min=0.5).minimum(sides[..., None] - 0.5)
    across, down = (2 * (corners[..., None] + inside) / size - 1).unbind(1)
    across = torch.where(mirrored[:, None], across.flip(1), across)
    grid = torch.stack(torch.broadcast_tensors(across[:, None, :], down[:, :, None]), dim=-1)
    return grid_sample(images.float(), grid, padding_mode="border", align_corners=False)
