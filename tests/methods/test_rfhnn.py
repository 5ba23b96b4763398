import csv

import numpy as np
import pytest
import torch
from tiny_run import train

from tagmend.errors import TagmendError
from tagmend_train.data.readers.source import read_labels
from tagmend_train.methods.itemsets import mine_rules
from tagmend_train.methods.label_graph import hypergraph_operator
from tagmend_train.methods.tag_vectors import tag_vectors
from tagmend_train.methods.transition import Transition


def test_the_papers_iaprtc_itemset_is_mined(real_data):
    table = read_labels(str(real_data / "labels/iaprtc12-train.csv"))
    mined = {frozenset(table.tags[tag] for tag in rule.itemset): rule for rule in mine_rules(table.labels, 0.01, 2)}
    rule = mined[frozenset({"bike", "cycling", "helmet", "jersey", "short", "cyclist"})]
    assert rule.support == pytest.approx(0.0131, abs=1e-4)


def test_mining_finds_what_goes_together_and_stays_bounded_on_dense_labels():
    labels = (np.random.default_rng(0).random((2000, 6)) < 0.2).astype(np.int8)
    labels[:, 1] = labels[:, 0]
    assert [rule.itemset for rule in mine_rules(labels, 0.02, 2)] == [(0, 1)]
    assert mine_rules(np.ones((50, 300), np.int8), 0.003, 2) == []


def test_the_hypergraph_operator_is_the_formula():
    incidence = torch.cat([torch.eye(4), torch.tensor([[1.0, 1, 0, 0], [1, 1, 1, 0]]).T], dim=1)
    vertices, edges = incidence.sum(1).rsqrt().diag(), incidence.sum(0).reciprocal().diag()
    expected = vertices @ incidence @ edges @ incidence.T @ vertices
    assert torch.allclose(hypergraph_operator([(0, 1), (0, 1, 2)], 4), expected)


def test_the_transition_is_a_noisy_or():
    transition, logits = Transition(3), torch.tensor([[2.0, -1, 0.5]])
    matrix = torch.full((3, 3), 0.01).fill_diagonal_(0.6)
    transition.load_state_dict({"moves": matrix.logit(), "background": torch.full((3,), 0.02).logit()})
    given = 1 - 0.98 * (1 - logits.sigmoid().T * matrix).prod(0)
    loss = transition(logits, torch.tensor([[1, 0, 1]]), torch.zeros(1, 3, dtype=torch.bool))
    assert loss.item() == pytest.approx(-(given[0] * (1 - given[1]) * given[2]).log().item(), rel=1e-3)


def test_the_run_folder_shows_the_rules_and_a_transition_near_the_true_one(many_squares, tmp_path):
    table = read_labels(str(many_squares))
    table = table.with_tags([*table.tags, "also blue"])
    table.labels[:, 4] = table.labels[:, 0]
    train(table, tmp_path, method="rfhnn", noise="missing:0.4", holdout=0.3)
    rules = list(csv.DictReader((tmp_path / "rules.csv").open()))
    assert {rules[0]["if"], rules[0]["then"]} == {"blue", "also blue"}
    rows = {row["true tag, given as"]: row for row in csv.DictReader((tmp_path / "transition.csv").open())}
    assert float(rows["red"]["red"]) == pytest.approx(0.6, abs=0.12)
    assert float(rows["red"]["green"]) < 0.03


@pytest.mark.parametrize("part", ["feature_hypergraph", "label_hypergraph", "label_space", "transition"])
def test_each_part_can_be_switched_off(part, squares, tmp_path):
    whole, without = (
        train(squares, tmp_path / str(on), method="rfhnn", epochs=3, **{part: on}) for on in (True, False)
    )
    assert whole.history[-1]["loss"] != without.history[-1]["loss"]


def test_the_bank_is_bounded(many_squares, tmp_path):
    assert len(train(many_squares, tmp_path, method="rfhnn", epochs=1, bank_size=50).method.head.bank) == 50


def test_glove_vectors_give_meaning_and_unknown_names_stay_apart(tmp_path):
    (tmp_path / "glove.txt").write_text("dog 1 0 0\npuppy 0.9 0.1 0\ntraffic 0 1 0\nlight 0 0 1\n")
    vectors = tag_vectors(["Dog", "puppy", "traffic light", "c17", "c18"], str(tmp_path / "glove.txt"), seed=0)
    similarity = vectors @ vectors.T
    assert similarity[0, 1] > similarity[0, 2] + 0.3
    assert similarity[3, 4] < 0.7
    with pytest.raises(TagmendError, match="none of the tags' words"):
        tag_vectors(["cat"], str(tmp_path / "glove.txt"), seed=0)


def test_the_hub_model_knows_that_a_puppy_is_like_a_dog():
    vectors = tag_vectors(["dog", "puppy", "traffic light", "spoon"], "hub", seed=0)
    assert (vectors[1:] @ vectors[0]).argmax() == 0
