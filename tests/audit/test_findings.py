import json

import numpy as np
import pytest
import torch
from PIL import Image
from tiny_bundle import expected_scores, make_bundle, photo

from tagmend.cli import main
from tagmend.errors import TagmendError
from tagmend.metrics import decision_metrics
from tagmend_train.audit.confusions import find_confusions
from tagmend_train.audit.look_alikes import near_copies, similar_pairs
from tagmend_train.audit.ranking import rank_issues
from tagmend_train.audit.spot_check import draw_sample, estimate
from tagmend_train.data.corruption import Corruption

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((3000, 12)) < 0.12).astype(np.int8)
PROBS = 1 / (1 + np.exp(-(4 * TRUTH + RNG.normal(size=TRUTH.shape) - 3.5)))


def test_the_score_is_the_chance_that_the_label_is_wrong():
    observed = Corruption.parse("swap:0.3").apply(TRUTH, 0)
    observed[:100] = -1
    issues = rank_issues(observed, PROBS)
    wrong = issues.given != TRUTH[issues.rows, issues.columns]
    assert (np.diff(issues.score) <= 0).all()
    assert issues.score.min() >= 0.02
    assert issues.rows.min() >= 100
    assert wrong[:500].mean() > 0.98
    assert wrong.mean() == pytest.approx(issues.score.mean(), abs=0.04)


def test_clean_labels_raise_hardly_any_alarm():
    assert (rank_issues(TRUTH, PROBS).score > 0.5).sum() < 10


@pytest.mark.parametrize(("observed", "probs"), [(TRUTH[1:], PROBS), (2 * TRUTH, PROBS), (TRUTH, PROBS - 1), ([], [])])
def test_bad_arrays_are_refused(observed, probs):
    with pytest.raises(TagmendError, match="must"):
        rank_issues(observed, probs)


def test_a_confusion_is_told_from_uniform_noise():
    observed = Corruption.parse("swap:0.2").apply(TRUTH, 0)
    assert find_confusions(rank_issues(observed, PROBS), *TRUTH.shape) == []
    observed[np.flatnonzero(TRUTH[:, 3])[::4, None], [3, 7]] = 0, 1
    [found] = find_confusions(rank_issues(observed, PROBS), *TRUTH.shape)
    assert (found.belongs, found.given) == (3, 7)


@pytest.mark.parametrize("photos", [300, 10_000])
def test_near_copies_are_found_in_small_and_large_sets(photos):
    features = torch.randn(photos, 64, generator=torch.Generator().manual_seed(0))
    features[-20:] = features[:20] + 0.2 * features[-20:]
    assert set(similar_pairs(features, 0.95)) == {(row, photos - 20 + row) for row in range(20)}


def test_pixels_tell_a_shrunk_copy_from_another_photo_of_the_same_kind(tmp_path):
    one, other = (Image.fromarray(RNG.integers(0, 256, (6, 6, 3), np.uint8)).resize((96, 96)) for _ in range(2))
    paths = [str(tmp_path / f"{number}.jpg") for number in range(3)]
    for image, path in zip((one, one.reduce(2), other), paths, strict=True):
        image.save(path)
    features = torch.randn(300, 512, generator=torch.Generator().manual_seed(0))
    features[:3] += 3 * features[3]  # a cosine of 0.9 between each two
    features[3] = 0
    assert len(similar_pairs(features, 0.85)) == 3
    assert set(near_copies(features, paths)) == {(0, 1)}


@pytest.mark.parametrize(
    "probs",
    [PROBS, np.roll(PROBS, 1, axis=0), PROBS * (np.arange(3000) % 3 > 0)[:, None]],
    ids=["good", "random", "blind"],
)
def test_the_spot_checks_intervals_cover_the_truth_for_good_and_bad_models(probs):
    observed, covered = Corruption.parse("swap:0.3").apply(TRUTH, 0), []
    real = decision_metrics(probs >= 0.5, TRUTH)
    for seed in range(30):
        strata = draw_sample(probs, np.full(12, 0.5), observed, 300, seed)
        assert sum(len(stratum.sample) for stratum in strata) == 300
        found = estimate(strata, [[TRUTH[cell] for cell in stratum.sample] for stratum in strata])
        assert found["precision"].high - found["precision"].low < 20
        covered += [
            found[name].low <= real[key] <= found[name].high for name, key in (("precision", "OP"), ("recall", "OR"))
        ]
    assert np.mean(covered) >= 0.9


def test_with_every_answer_no_the_precision_is_zero():
    strata = draw_sample(PROBS, np.full(12, 0.5), TRUTH, 300, 0)
    precision = estimate(strata, [[0] * len(stratum.sample) for stratum in strata])["precision"]
    assert precision.value == precision.low == 0
    assert precision.high < 6


def test_a_spot_check_goes_from_unlabelled_photos_through_the_blind_page_to_intervals(tmp_path, browser, capsys):
    colours = np.random.default_rng(0).integers(1, 25, (60, 3)) * 10 + 5  # clear of 160, as thumbnails are lossy
    (tmp_path / "photos").mkdir()
    for number, colour in enumerate(colours):
        (tmp_path / f"photos/{number}.png").write_bytes(photo(tuple(colour)))
    bundle, out = make_bundle(tmp_path / "model"), tmp_path / "check"
    command = ["spot-check", str(bundle), str(tmp_path / "photos"), "--out", str(out), "--size", "90"]
    main(command)
    with pytest.raises(SystemExit, match="already holds a sample"):
        main(command)

    page, truth = browser.new_context(offline=True).new_page(), colours > 160
    page.goto((out / "review.html").as_uri())
    assert ".png" not in page.inner_text("body")
    while not page.is_visible("#finish"):
        channel = ["red", "green", "blue"].index(page.inner_text("#heading .tag"))
        for card in page.locator("article .photos").all():
            thumbnail = Image.open(out / card.locator("img").get_attribute("src"))
            if thumbnail.getpixel((0, 0))[channel] > 160:
                card.click()
        page.click("#confirm")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "answers.csv")
    capsys.readouterr()
    main([*command, "--answers", str(tmp_path / "answers.csv"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["answers"] == 90
    real = decision_metrics(expected_scores(colours) >= 0.5, truth)["OP"]
    assert found["precision"]["low"] < real < found["precision"]["high"] < 100
