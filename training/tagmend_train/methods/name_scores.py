"""Each photo's score for each tag's name: as written, and moved towards the photos that were given the tag."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor

from tagmend_train.evidence.hierarchy import Floats
from tagmend_train.evidence.names import name_logits, name_trust
from tagmend_train.evidence.noise_model import Source
from tagmend_train.evidence.weighing import NameEvidence
from tagmend_train.features.feeds import Rows
from tagmend_train.heads.windows import WHOLE_PHOTO_SHARE, score_names
from tagmend_train.methods.base import Names, Problem

_USUAL_WEIGHT = 0.5
_PULL = 0.8  # the length of the move, beside that of the name's vector
_PHOTOS_OF_DOUBT = 3  # a tag with this many examples moves half of the way
_MOST_EXAMPLES = 200  # per tag
_SAMPLE_PHOTOS = 512
_RIDGE = 10  # times the mean variance: only the few directions in which all windows differ most are played down


@dataclass(frozen=True)
class NameScores:
    written: NameEvidence
    adapted: Source  # each photo's, by vectors that its own fold had no part in
    vectors: Tensor  # adapted to all training photos


def score_by_name(problem: Problem, names: Names, fold_of: NDArray[np.int64]) -> NameScores:
    observed, every_row = problem.photos.uncorrected, np.arange(len(problem.photos))
    written, rivals = names.vectors.tags, names.vectors.rivals
    of_every_word = names.windows.map(lambda windows, _: score_names(windows, rivals, rivals), every_row).numpy()
    scores = of_every_word[:, : len(written)]
    logits, trust = name_logits(scores), name_trust(observed, name_logits(of_every_word))
    trusted = written * torch.from_numpy(np.where((observed == 1).any(0), trust, 1)).to(written)[:, None]

    examples = _example_weights(problem, logits)
    adapter = _Adapter(names, trusted, problem.some_train_rows(_SAMPLE_PHOTOS))
    sums = [adapter.sum_of_examples(examples, np.flatnonzero(fold_of == fold)) for fold in range(fold_of.max() + 1)]
    total, adapted = torch.stack(sums).sum(0), np.empty_like(scores)
    for fold in np.unique(fold_of):
        rows = np.flatnonzero(fold_of == fold)
        vectors = adapter.vectors(total - sums[fold], examples.sum(0) - examples[rows].sum(0))
        adapted[rows] = names.windows.map(lambda windows, _: score_names(windows, vectors, rivals), rows)  # noqa: B023
    return NameScores(
        NameEvidence(logits, trust), Source(adapted, _USUAL_WEIGHT), adapter.vectors(total, examples.sum(0))
    )


def _example_weights(problem: Problem, logits: Floats) -> Floats:
    """How far each training photo is an example of each tag: if it was given the tag or, where none was, likely has it.

    Wrong tags need no care here: they are ordinary photos, and so only shorten the step.
    """
    observed, answers = problem.photos.uncorrected, problem.photos.answers
    weights = np.where((observed == 1).any(0), observed == 1, expit(logits) ** 2)
    weights[answers.rows, answers.columns] = answers.present
    weights[problem.holdout_rows] = 0
    # A common tag's mean is settled by a few hundred photos, and the others need not be read.
    kept = np.random.default_rng(problem.seed).random((len(weights), 1)) * weights.sum(0) < _MOST_EXAMPLES
    return np.where(kept & (weights > 0.05), weights, 0).astype(np.float32)


class _Adapter:
    """vector = name + pull × (I + covariance / ridge)⁻¹ (the examples' mean − all photos' mean), as in Fisher's LDA."""

    def __init__(self, names: Names, written: Tensor, sample_rows: Rows) -> None:
        self.feed, self.written = names.windows, written
        self.length = _PULL * names.vectors.tags.norm(dim=1).mean()
        sample = self.feed.map(lambda windows, _: windows, sample_rows).to(written)
        self.mean = WHOLE_PHOTO_SHARE * sample[:, 0].mean(0) + (1 - WHOLE_PHOTO_SHARE) * sample[:, 1:].mean((0, 1))
        covariance = sample.flatten(0, 1)[::3].T.cov()
        identity = torch.eye(len(covariance)).to(written)
        self.whitening = (identity + covariance / (_RIDGE * covariance.diagonal().mean() + 1e-12)).inverse()

    def sum_of_examples(self, weights: Floats, rows: Rows) -> Tensor:
        """[tags, width]: of each example, the whole photo and the windows that fit the name best."""

        def summed(windows: Tensor, batch: Rows) -> Tensor:
            windows, shares = windows.float(), torch.from_numpy(weights[batch]).to(self.written)[:, None]
            focus = (windows[:, 1:] @ self.written.T).float().softmax(1)
            mixture = torch.cat([WHOLE_PHOTO_SHARE * shares, (1 - WHOLE_PHOTO_SHARE) * focus * shares], dim=1)
            return torch.einsum("bwt,bwd->td", mixture, windows - self.mean).float()

        return self.feed.total(summed, rows[weights[rows].any(1)], torch.zeros_like(self.written))

    def vectors(self, total: Tensor, examples: Floats) -> Tensor:
        moves = total / (torch.from_numpy(examples).to(total)[:, None] + _PHOTOS_OF_DOUBT) @ self.whitening
        return self.written + self.length * moves / (moves.norm(dim=1).mean() + 1e-12)
