import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_run import train

from tagmend.metrics import decision_metrics
from tagmend_train.data.corrections import Corrections
from tagmend_train.data.corruption import Corruption
from tagmend_train.data.readers.source import read_labels
from tagmend_train.evidence.noise_model import fit_noise_model
from tagmend_train.evidence.rates import Rates
from tagmend_train.release.quality import estimate_quality, noise_shares
from tagmend_train.release.thresholds import choose_thresholds


def scored(noise, images=6000, tags=30):
    """Uncalibrated scores of a fair model, the truth, and the labels as given."""
    rng = np.random.default_rng(0)
    truth = (rng.random((images, tags)) < np.geomspace(0.01, 0.3, tags)).astype(np.int8)
    logits = 0.7 * (3.5 * truth + rng.normal(size=truth.shape)) - 3
    return torch.tensor(logits).float(), truth, torch.from_numpy(Corruption.parse(noise).apply(truth, 0))


@pytest.mark.parametrize("noise", ["swap:0", "swap:0.3", "swap:0.6", "flip:0.2,0.3", "missing:0.5", "uneven:0.4"])
def test_rates_probabilities_and_quality_come_from_noisy_labels_alone(noise):
    logits, truth, observed = scored(noise)
    model = fit_noise_model(logits, observed)
    shares, _ = noise_shares(model.rates, observed.float().mean(0))
    assert shares["missing"] == pytest.approx((observed.numpy()[truth == 1] == 0).mean(), abs=0.04)
    assert shares["wrong"] == pytest.approx((truth[observed == 1] == 0).mean(), abs=0.04)

    probs = model.probs(logits)
    likely = probs.numpy() > 0.1
    assert probs[likely].mean().item() == pytest.approx(truth[likely].mean(), abs=0.05)
    thresholds = choose_thresholds(probs)
    real = decision_metrics((probs >= thresholds).numpy(), truth)["OF1"]
    assert estimate_quality(probs, observed, model.rates, thresholds)["clean"]["OF1"] == pytest.approx(real, abs=3)


def test_one_noisy_tag_stands_out_among_clean_ones():
    logits, truth, observed = scored("single:0.4")
    noisy = (observed.numpy() != truth).any(0)
    missing = 1 - fit_noise_model(logits, observed).rates.keep
    assert missing[noisy].item() == pytest.approx(0.4, abs=0.06)
    assert missing[~noisy].max() < 0.05


def test_rates_that_differ_by_tag_are_told_apart():
    logits, truth, observed = scored("uneven:0.4")
    missing = ((observed.numpy() == 0) & (truth == 1)).sum(0) / truth.sum(0)
    assert np.abs(1 - fit_noise_model(logits, observed).rates.keep.numpy() - missing).mean() < 0.05


def test_a_tag_given_in_place_of_another_is_found_although_the_tagger_learnt_it():
    logits, truth, observed = scored("missing:0.3")
    source, target = 29, 20
    instead = torch.from_numpy(truth[:, source] == 1) & (observed[:, source] == 0)
    observed[instead, target] = 1
    logits[:, target] += torch.from_numpy(truth[:, source])
    model = fit_noise_model(logits, observed)
    assert model.rates.sources[target, 0] == source
    strongest, next_strongest = model.rates.strengths.flatten().topk(2).values.tolist()
    assert strongest > 0.9
    assert next_strongest < 0.25
    posterior = model.rates.posterior(model.probs(logits), observed)[instead, target].numpy()
    assert ((posterior > 0.5) == truth[instead, target]).mean() > 0.75  # as given, a tenth are right


@pytest.mark.parametrize("target", [0.8, 0.95])
def test_thresholds_reach_a_target_precision(target):
    logits, truth, observed = scored("swap:0.3")
    probs = fit_noise_model(logits, observed).probs(logits)
    found = decision_metrics((probs >= choose_thresholds(probs, target)).numpy(), truth)
    assert target - 0.03 < found["OP"] / 100 < target + 0.06


def test_a_rare_tags_threshold_follows_the_common_one():
    probs = torch.zeros(1000, 2)
    probs[:300, 0], probs[:2, 1] = 0.9, 0.1
    common, rare = choose_thresholds(probs).tolist()
    assert rare == pytest.approx(common, abs=0.02)


@given(st.floats(0.01, 0.99), st.floats(0.3, 0.99), st.floats(0.001, 0.2))
def test_the_posterior_averages_back_to_the_prior(prior, keep, add):
    rates = Rates(np.array([keep]), np.array([add]))
    if_given, if_not, if_unknown = rates.posterior(np.full((3, 1), prior), np.array([[1], [0], [-1]]))[:, 0]
    chance = add + (keep - add) * prior
    assert if_not < prior < if_given
    assert [chance * if_given + (1 - chance) * if_not, if_unknown] == pytest.approx([prior, prior])


def test_mend_relabels_towards_the_truth_but_never_a_reviewed_label(many_squares, tmp_path):
    table = read_labels(str(many_squares))
    reviewed = Corrections({(row, 0): 1 - int(table.labels[row, 0]) for row in range(20)})
    method = train(table, tmp_path, noise="flip:0.3,0.3", corrections=reviewed).method
    rows = method.problem.train_rows
    targets, truth = method.targets.numpy(), table.labels
    assert ((targets[rows] > 0.5) != truth[rows]).sum() < 0.2 * (
        method.problem.observed(rows).numpy() != truth[rows]
    ).sum()
    assert all(targets[cell] == label for cell, label in reviewed.labels.items())
