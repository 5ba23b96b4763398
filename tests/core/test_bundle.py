import shutil
from pathlib import Path

import pytest
from tiny_bundle import CARD, YELLOW, edit_manifest, expected_scores, make_bundle, photo

from tagmend import Tagger
from tagmend.bundle import BundleError, ModelInfo, read_manifest


@pytest.mark.parametrize("version", [1, 2])
def test_a_bundle_of_each_format_loads(version):
    [result] = Tagger(Path(__file__).parent / f"bundle-format-{version}").tag([photo(YELLOW)], scores=True)
    assert list(result["scores"].values()) == pytest.approx(expected_scores(YELLOW), abs=1e-5)
    assert [entry["tag"] for entry in result["tags"]] == ["red", "green"]


def test_the_model_card_travels_in_the_bundle_and_is_optional(tmp_path):
    assert read_manifest(make_bundle(tmp_path / "model")).card == CARD
    assert read_manifest(Path(__file__).parent / "bundle-format-1").card == {}
    assert ModelInfo(["a"], [0.5], 16, [0.1], {}, {}).card == {}


def edited(change):
    return lambda bundle: edit_manifest(bundle, change)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda bundle: (bundle / "bundle.json").unlink(), "has no bundle.json"),
        (lambda bundle: (bundle / "bundle.json").write_text('{"format'), "damaged"),
        (lambda bundle: (bundle / "bundle.json").write_text("[]"), "damaged"),
        (lambda bundle: [path.unlink() for path in bundle.glob("*.onnx")], "model.fp32.onnx is missing"),
        (lambda bundle: (bundle / "model.int8.onnx").write_bytes(b"half"), "checksum"),
        (edited(lambda fields: fields.update(format_version=3)), "newer bundle format 3.*Upgrade"),
        (edited(lambda fields: fields.pop("tags")), "lacks 'tags'"),
        (edited(lambda fields: fields.update(thresholds=[0.5])), "thresholds must hold"),
        (edited(lambda fields: fields["variants"].update({"../x": fields["variants"]["fp32"]})), "variants must"),
        (edited(lambda fields: fields.update(tags=["a"], thresholds=[1], reference_rates=[1])), "not the model's"),
        (edited(lambda fields: fields["tags"].sort()), "number 1 is 'blue' there, and 'red' in the model"),
        (edited(lambda fields: fields.update(image_size=8)), "does not run"),
    ],
)
def test_a_broken_bundle_names_its_fault(tmp_path, damage, message):
    bundle = make_bundle(tmp_path / "model")
    damage(bundle)
    with pytest.raises(BundleError, match=message):
        Tagger(bundle, device="cpu")


def test_a_bundle_of_format_1_must_have_a_tag_for_each_score(tmp_path):
    bundle = shutil.copytree(Path(__file__).parent / "bundle-format-1", tmp_path / "model")
    edit_manifest(bundle, lambda fields: fields.update(tags=["a"], thresholds=[1], reference_rates=[1]))
    with pytest.raises(BundleError, match="3 scores for 1 tags"):
        Tagger(bundle, device="cpu")


def test_thresholds_can_be_edited(tmp_path):
    bundle = make_bundle(tmp_path / "model")
    edit_manifest(bundle, lambda fields: fields.update(thresholds=[1, 0.5, 0]))
    assert [entry["tag"] for entry in Tagger(bundle).tag(photo(YELLOW))[0]["tags"]] == ["green", "blue"]


def test_the_id_follows_the_thresholds_and_not_the_folder(tmp_path):
    same, copy, other = (
        read_manifest(make_bundle(tmp_path / name, thresholds=[value] * 3)).id
        for name, value in [("a", 0.5), ("b", 0.5), ("c", 0.6)]
    )
    assert same == copy != other


@pytest.mark.parametrize(("tags", "thresholds"), [(["a", "a"], [0.5, 0.5]), (["a"], [float("nan")]), ([], [])])
def test_model_info_refuses_what_could_not_be_served(tags, thresholds):
    with pytest.raises(ValueError, match="must"):
        ModelInfo(tags, thresholds, 16, [0.1] * len(tags), {}, {})
