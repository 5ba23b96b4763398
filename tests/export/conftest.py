import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for index in range(20):
        blobs = Image.fromarray(rng.integers(0, 256, (5, 5, 3), np.uint8)).resize((90, 70), Image.Resampling.BICUBIC)
        blobs.save(folder / f"{index}.jpg")
    return sorted(folder.iterdir())
