"""What a timm user would write: a PIL loader, the asymmetric loss, AdamW, and perhaps AMP."""

from collections.abc import Iterator

import numpy as np
import timm
import torch
from PIL import Image
from timm.loss import AsymmetricLossMultiLabel
from torch.utils.data import DataLoader, Dataset

from tagmend.hardware import cpu_count
from tagmend_train.data.table import LabelTable

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PhotoSet(Dataset):
    def __init__(self, table: LabelTable, size: int, training: bool) -> None:
        self.table = table
        self.transform = timm.data.create_transform(
            size, is_training=training, scale=(0.56, 1), crop_pct=1, color_jitter=0
        )

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, torch.Tensor]:
        with Image.open(self.table.paths[row]) as image:
            return self.transform(image.convert("RGB")), torch.from_numpy(self.table.labels[row] == 1).float()


def loader(table: LabelTable, size: int, batch_size: int, training: bool, workers: int) -> DataLoader:
    options = {"num_workers": workers, "persistent_workers": workers > 0, "pin_memory": DEVICE.type == "cuda"}
    return DataLoader(PhotoSet(table, size, training), batch_size, shuffle=training, drop_last=training, **options)


class PlainLoop:
    def __init__(
        self, table: LabelTable, backbone: str, size: int, batch_size: int, amp: bool, pretrained: bool
    ) -> None:
        self.size, self.batch_size = size, batch_size
        self.model = timm.create_model(backbone, pretrained=pretrained, num_classes=len(table.tags)).to(DEVICE)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 3e-4)
        self.autocast = torch.autocast(DEVICE.type, torch.bfloat16, enabled=amp)
        self.batches = loader(table, size, batch_size, True, min(8, cpu_count()))

    def epoch(self) -> Iterator[int]:
        """Yields each step's number of images."""
        self.model.train()
        for pixels, labels in self.batches:
            with self.autocast:
                logits = self.model(pixels.to(DEVICE))
            loss = AsymmetricLossMultiLabel(gamma_pos=0)(logits.float(), labels.to(DEVICE))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            loss.item()  # for its log
            yield len(pixels)

    def scores(self, table: LabelTable) -> np.ndarray:
        self.model.eval()
        batches = loader(table, self.size, self.batch_size, False, min(8, cpu_count()))
        with torch.no_grad(), self.autocast:
            return torch.cat([self.model(pixels.to(DEVICE)).float().cpu() for pixels, _ in batches]).numpy()
