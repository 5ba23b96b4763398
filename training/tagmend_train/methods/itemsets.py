"""Sets of tags that occur together far more often than by chance, mined with Apriori."""

from dataclasses import dataclass

import numpy as np
from efficient_apriori import itemsets_from_transactions

from tagmend_train.data.table import PRESENT, Labels

_LEAST_IMAGES = 3
_MOST_CANDIDATES = 20_000  # per itemset size; on dense labels the support rises until the search stays under it


@dataclass(frozen=True)
class Rule:
    """Images with the `given` tags also have `then`, with this confidence: `lift` times its usual rate."""

    given: tuple[int, ...]
    then: int
    support: float
    confidence: float
    lift: float

    @property
    def itemset(self) -> tuple[int, ...]:
        return tuple(sorted((*self.given, self.then)))


def mine_rules(labels: Labels, min_support: float, min_lift: float, max_size: int = 6) -> list[Rule]:
    """For each frequent itemset its weakest rule, if even that has `min_lift`: every tag in it must belong."""
    counts = _frequent_itemsets(labels, min_support, max_size)
    rules = []
    for itemset, count in counts.items():
        if len(itemset) > 1:
            splits = [(itemset[:index] + itemset[index + 1 :], tag) for index, tag in enumerate(itemset)]
            given, then = max(splits, key=lambda split: counts[split[0]] * counts[split[1],])
            confidence = count / counts[given]
            rules.append(Rule(given, then, count / len(labels), confidence, confidence * len(labels) / counts[then,]))
    return sorted((rule for rule in rules if rule.lift >= min_lift), key=lambda rule: (-rule.lift, rule.itemset))


def _frequent_itemsets(labels: Labels, min_support: float, max_size: int) -> dict[tuple[int, ...], int]:
    transactions = [tuple(np.flatnonzero(row == PRESENT).tolist()) for row in labels]
    support = _bounded_support(labels, max(min_support, _LEAST_IMAGES / len(labels)))
    if support > 1:
        return {}
    by_size, _ = itemsets_from_transactions(transactions, support, max_length=max_size)
    return {itemset: count for level in by_size.values() for itemset, count in level.items()}


def _bounded_support(labels: Labels, support: float) -> float:
    """The lowest support from this one up at which the frequent pairs allow only a bounded number of triples."""
    present = (labels == PRESENT).astype(np.float32)
    together = present.T @ present / len(labels)
    np.fill_diagonal(together, 0)
    while True:
        frequent = (together >= support).astype(np.float32)
        if ((frequent @ frequent) * frequent).sum() / 6 <= _MOST_CANDIDATES / 10:
            return support
        support *= 1.1
