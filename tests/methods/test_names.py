"""The real default model, on a few small scenes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn.functional import normalize

from tagmend.errors import TagmendError
from tagmend.metrics import mean_average_precision
from tagmend_train import audit, train
from tagmend_train.data.readers.source import read_labels
from tagmend_train.demo.scenes import write_scenes
from tagmend_train.features.backbone import Backbone

SMALL = {"image_size": 96}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    labels = write_scenes(tmp_path_factory.mktemp("scenes"), "photos", 64, 0)
    return labels.with_suffix(""), read_labels(labels)


def test_photos_and_names_alone_train_a_tagger_and_the_audit_proposes_their_photos(scenes, tmp_path):
    folder, truth = scenes
    wanted = {f"c{number}": tag for number, tag in enumerate(truth.tags)}  # so only the descriptions can tell
    test = replace(truth, tags=tuple(wanted))
    run = train(folder, tags=wanted, test=test, run=tmp_path, export=False, **SMALL)
    assert run.summary["test"]["mAP"] > 70  # chance is 35
    assert set(run.summary["estimates"].values()) == {None}

    scores = np.zeros(truth.labels.shape)
    for issue in audit(folder, tags=wanted, **SMALL).issues.to_pylist():
        scores[int(issue["image"][-9:-4]), int(issue["tag"][1:])] = issue["score"] * issue["suggested"]
    assert mean_average_precision(scores, truth.labels) > 70


def test_the_default_model_teaches_another_backbone(scenes, tmp_path, monkeypatch):
    folder, truth = scenes
    monkeypatch.setattr("tagmend_train.engine.preparation.DEFAULT_IMAGE_SIZE", SMALL["image_size"])
    torch.save(Backbone("test_vit", 64, "random").net.state_dict(), tmp_path / "tiny.pt")
    student = {"backbone": "test_vit", "weights": tmp_path / "tiny.pt", "image_size": 64, "epochs": 60}
    run = train(folder, tags=truth.tags, test=truth, run=tmp_path / "run", export=False, **student)
    assert run.summary["test"]["mAP"] > 50


def test_without_names_no_text_model_is_loaded(scenes, tmp_path, monkeypatch):
    monkeypatch.delattr("tagmend_train.engine.preparation.embed_names")
    assert len(train(scenes[1], names=False, epochs=2, run=tmp_path, export=False, **SMALL).history) == 2


def test_another_models_weights_are_refused(tmp_path):
    save_file({"cls_token": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(TagmendError, match="name that model with --backbone"):
        Backbone("siglip2-base", 96, str(tmp_path / "other.safetensors"))


@torch.no_grad()
def test_a_window_is_the_models_own_pool_of_its_patches():
    backbone = Backbone("siglip2-base", 80, "random")
    tokens = backbone(torch.randint(256, (1, 80, 80, 3), dtype=torch.uint8))
    windows, patches = backbone.window_pool()(tokens[:, 1:]), tokens[:, 1:]
    expected = [tokens[:, 0], backbone.net.attn_pool(patches[:, [2, 3, 7, 8]]), backbone.net.attn_pool(patches[:, 24:])]
    assert windows.shape == (1, backbone.windows, 768)
    assert torch.allclose(windows[0, [0, 2, -1]], normalize(torch.cat(expected)), atol=1e-5)
