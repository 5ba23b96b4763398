import numpy as np
import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.corruption import KINDS, Corruption

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((4000, 20)) < np.linspace(0.02, 0.25, 20)).astype(np.int8)
TRUTH[RNG.random(TRUTH.shape) < 0.02] = -1


def noisy(text, seed=0):
    return Corruption.parse(text).apply(TRUTH, seed)


def dropped_and_added(observed):
    return (observed == 0) & (TRUTH == 1), (observed == 1) & (TRUTH == 0)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_follows_its_seed_and_leaves_unknown_labels(kind):
    text = f"{kind}:" + ",".join(["0.3"] * len(KINDS[kind][1]))
    assert np.array_equal(noisy(text), noisy(text))
    assert not np.array_equal(noisy(text), noisy(text, seed=1))
    assert np.array_equal(noisy(text) == -1, TRUTH == -1)


@pytest.mark.parametrize("kind", ["swap", "frequent", "confuse"])
def test_a_swap_moves_that_share_of_the_tags_within_each_image(kind):
    dropped, added = dropped_and_added(noisy(f"{kind}:0.3"))
    assert np.array_equal(dropped.sum(1), added.sum(1))
    assert dropped.sum() / (TRUTH == 1).sum() == pytest.approx(0.3, abs=0.02)


def test_flip_and_missing_have_exact_counts():
    for text, expected in (("flip:0.2,0.3", [0.3, 0.2]), ("missing:0.5", [0.5, 0])):
        shares = [cells.sum() / (TRUTH == 1).sum() for cells in dropped_and_added(noisy(text))]
        assert shares == pytest.approx(expected, abs=1e-3)


def test_frequent_favours_common_tags_and_single_touches_one():
    added = dropped_and_added(noisy("frequent:0.5"))[1].sum(0)
    assert added[-1] > 5 * added[0]
    assert (noisy("single:0.4") != TRUTH).any(0).sum() == 1


@pytest.mark.parametrize("text", ["swap", "swap:1.5", "swap:x", "flip:0.2", "blur:0.1", "swap:nan"])
def test_bad_noise_is_refused_with_an_example(text):
    with pytest.raises(TagmendError, match=r"swap:0\.3"):
        Corruption.parse(text)
