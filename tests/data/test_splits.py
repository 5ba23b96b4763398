import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tagmend.errors import TagmendError
from tagmend_train.data.digests import content_digests
from tagmend_train.data.health import check_unreadable_share, table_warnings
from tagmend_train.data.splits import assign_folds, join_duplicates

LABELS = arrays(np.int8, st.tuples(st.integers(0, 40), st.integers(0, 6)), elements=st.integers(-1, 1))


def long_tailed(images, tags):
    return (np.random.default_rng(0).random((images, tags)) < 0.5 / np.arange(1, tags + 1)).astype(np.int8)


@given(LABELS, st.integers(2, 6), st.integers(1, 40), st.integers(0, 9))
def test_groups_stay_together_and_folds_are_filled(labels, folds, group_count, seed):
    groups = np.random.default_rng(seed).integers(group_count, size=len(labels)) * 7 - 3
    fold_of = assign_folds(labels, folds, seed, groups)
    assert len(set(zip(groups, fold_of, strict=True))) == len(set(groups))
    assert set(fold_of) <= set(range(folds))
    assert len(set(fold_of)) == min(folds, len(set(groups)))
    assert 0 in fold_of or len(set(groups)) < 2
    assert (fold_of == assign_folds(labels, folds, seed, groups)).all()


def test_every_tag_is_in_every_fold_and_sizes_are_even():
    labels = long_tailed(3000, 100)
    fold_of = assign_folds(labels, 10, seed=0)
    held = np.array([labels[fold_of == fold].sum(axis=0) for fold in range(10)])
    possible = labels.sum(axis=0) >= 10
    assert possible.sum() > 90
    assert held[:, possible].min() >= 1
    assert np.ptp(np.bincount(fold_of)) <= 3
    assert (fold_of != assign_folds(labels, 10, seed=1)).mean() > 0.5


def test_the_hold_out_gets_neither_a_lone_example_nor_a_huge_group():
    labels = np.eye(200, 30, dtype=np.int8)
    groups = np.minimum(np.arange(200), 120)
    hold_out = assign_folds(labels, 10, 0, groups) == 0
    assert not labels[hold_out].any()
    assert 10 <= hold_out.sum() <= 20


def test_duplicates_link_their_groups():
    joined = join_duplicates(np.array([5, 5, 9, 9, 2, 3]), ["a", "b", "b", "c", None, None])
    assert len(set(joined[:4])) == 1
    assert len(set(joined)) == 3
    assert join_duplicates(None, ["a", None, "a", None]).tolist() == [0, 1, 0, 2]


def test_digests(write, tmp_path):
    paths = [write("a", "same"), tmp_path / "missing", tmp_path, "nul\0", write("b", "same")] * 100
    same = hashlib.sha256(b"same").hexdigest()
    assert content_digests(paths) == [same, None, None, None, same] * 100


def test_warnings(read):
    table = read("image,none,one,all,fine\na.jpg,0,1,1,1\nb.jpg,0,0,1,1\nc.jpg,0,0,,0\n")
    assert table_warnings(table) == [
        "Tags with no positive (1): 'none'",
        "Tags with one positive (1): 'one'",
        "Tags with only positives (1): 'all'",
        "Images with no tag (1): 'c.jpg'",
    ]


def test_unreadable_share():
    check_unreadable_share(5, 100, 0.05)
    with pytest.raises(TagmendError, match=r"6 of 100 .* 5%"):
        check_unreadable_share(6, 100, 0.05)
    with pytest.raises(TagmendError, match="3 of 3"):
        check_unreadable_share(3, 3, 1)
