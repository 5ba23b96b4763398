"""How scores relate to the truth and the truth to the given labels, fitted to out-of-sample scores and the labels.

    P(present)          = link(bias + Σ weight × score)
    P(given | present)  = keep
    P(given | absent)   = add × (1 + crowding × excess), or else a mix-up

`excess` is how many more tags the photo truly has than the average one, as a share. The photos that score lowest show
`add`, and those that score highest show `keep`. Errors are taken not to depend on what the thing looks like, so
what people leave out for being small or obvious is not seen here: that is `omission.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tagmend_train.evidence.calibration import link_and_slope
from tagmend_train.evidence.hierarchy import (
    Floats,
    Prediction,
    Prior,
    fit_hierarchy,
    log_likelihood,
    sample_cells,
)
from tagmend_train.evidence.mixups import Mixups, find_mixups
from tagmend_train.evidence.untagged import chance_skipped

Labels = NDArray[np.int8]  # [photos, tags] of 1, 0, or -1 for unknown

# The first three are logits. `add` is a share of `keep`, relative to how often the average tag is given.
_KEEP = Prior(mean=2, shared_deviation=2.5, tag_deviation=0.4)
_ADD = Prior(mean=-2, shared_deviation=3, tag_deviation=0.3, trend_deviation=1)
_CROWDING = Prior(mean=0, shared_deviation=1.5, tag_deviation=0.01)
_BIAS = Prior(mean=0, shared_deviation=3, tag_deviation=0.5, trend_deviation=0.5)
_LOG_WEIGHT = Prior(mean=0, shared_deviation=0.6, tag_deviation=0.2)
# The same for labels that are all but clean. Only there can a useless score be seen to be useless.
_CLEAN_KEEP = Prior(mean=5.5, shared_deviation=0.01, tag_deviation=0.01)
_CLEAN_ADD = Prior(mean=-6, shared_deviation=0.01, tag_deviation=0.01)
_CLEAN_LOG_WEIGHT = _LOG_WEIGHT._replace(shared_deviation=2)
_EVIDENCE_OF_NOISE = 7  # in nats


class Source(NamedTuple):
    scores: Floats  # [photos, tags]
    usual_weight: float = 1.5  # what turns them into log-odds, before the data has its say


class Circumstances(NamedTuple):
    """What bears on a label besides its scores. Each is [photos, tags], or broadcasts to that."""

    excess: Floats
    mixed_up: Floats  # the chance that the tag is given in place of another
    counted: Floats  # 0 for an unknown label, and less than 1 on a photo that nobody may have looked at


@dataclass(frozen=True)
class NoiseModel:
    keep: Floats  # [tags], as are the next three
    add: Floats
    crowding: Floats
    bias: Floats
    weights: Floats  # [tags, sources]

    def logits(self, scores: Sequence[Floats]) -> Floats:
        return self.bias + sum(weight * each for weight, each in zip(self.weights.T, scores, strict=True))

    def add_at_random(self, excess: Floats) -> Floats:
        return np.minimum(self.add * (1 + self.crowding * excess), 0.9 * self.keep)

    def add_on(self, around: Circumstances) -> Floats:
        return 1 - (1 - self.add_at_random(around.excess)) * (1 - around.mixed_up)


@dataclass(frozen=True)
class Explanation:
    """The fitted model, and what it says of each pair."""

    model: NoiseModel
    mixups: Mixups
    logits: Floats  # of being present, from the scores alone; `prior` is their link
    prior: Floats
    posterior_logits: Floats  # the log-odds of being present, having seen the label too
    counted: Floats


def explain_labels(observed: Labels, sources: Sequence[Source]) -> Explanation:
    """A rough fit shows the crowded photos, the skipped ones and the mix-ups, and a second fit allows for them."""
    scores, nothing = [source.scores for source in sources], np.zeros((1, 1), dtype=np.float32)
    plain = Circumstances(excess=nothing, mixed_up=nothing, counted=(observed >= 0).astype(np.float32))
    rough = _fit(observed, sources, plain)
    present, _ = link_and_slope(rough.logits(scores))
    chance_given = rough.add + (rough.keep - rough.add) * present

    counted = plain.counted * (1 - chance_skipped(observed, chance_given))[:, None]
    # Labels are denser on the photos that were looked at.
    chance_given = (chance_given * plain.counted.sum() / max(1, counted.sum())).clip(max=0.999)
    mixups = find_mixups(observed, present, chance_given, counted)
    true_tags = present.sum(1, keepdims=True) + 1e-6
    around = Circumstances(true_tags / true_tags.mean() - 1, mixups.chances(present * (observed == 0)), counted)
    model = _fit(observed, sources, around)

    logits = model.logits(scores)
    prior, _ = link_and_slope(logits)
    return Explanation(model, mixups, logits, prior, _posterior_logits(model, prior, observed, around), counted)


def _posterior_logits(model: NoiseModel, prior: Floats, observed: Labels, around: Circumstances) -> Floats:
    """Bayes' rule: odds = prior odds × P(label | present) / P(label | absent). A label not counted says nothing."""
    add = model.add_on(around)
    if_present = np.where(observed == 1, model.keep, 1 - model.keep)
    if_absent = np.where(observed == 1, add, 1 - add)
    label_chance = prior * if_present + (1 - prior) * if_absent
    present = prior * (around.counted * if_present + (1 - around.counted) * label_chance)
    absent = (1 - prior) * (around.counted * if_absent + (1 - around.counted) * label_chance)
    return np.log(present + 1e-30) - np.log(absent + 1e-12)


def _fit(observed: Labels, sources: Sequence[Source], around: Circumstances) -> NoiseModel:
    """Weak scores fit almost any rates, so the labels count as clean until noise explains them clearly better."""

    def fit_to_every_pair(model: NoiseModel) -> float:
        present, _ = link_and_slope(model.logits([source.scores for source in sources]))
        chance = present * model.keep + (1 - present) * model.add_on(around)
        return log_likelihood(chance.clip(1e-9, 1 - 1e-6), (observed == 1).astype(np.float32), around.counted)

    noisy, clean = _fit_noisy_and_clean(observed, sources, around)
    return noisy if fit_to_every_pair(noisy) > fit_to_every_pair(clean) + _EVIDENCE_OF_NOISE else clean


def _fit_noisy_and_clean(
    observed: Labels, sources: Sequence[Source], around: Circumstances
) -> tuple[NoiseModel, NoiseModel]:
    given = observed == 1
    rates = (given.sum(0) + 1) / (around.counted.sum(0) + 2)
    mean_log_rate = np.log(rates).mean()
    # Scores are measured from those of the given tags, so that a change of weight hardly moves the best bias.
    pivots = np.array([source.scores[given].sum() / max(1, given.sum()) for source in sources])
    guess = sum(source.usual_weight * (source.scores - pivot) for source, pivot in zip(sources, pivots, strict=True))
    rows, weights = sample_cells((given + rates + expit(guess + 1)).astype(np.float32) * around.counted)

    def sampled(values: NDArray[np.generic]) -> Floats:
        return np.take_along_axis(np.broadcast_to(values, observed.shape), rows, 0).astype(float)

    scores, cells = [sampled(source.scores) for source in sources], Circumstances(*map(sampled, around))

    def model_of(values: Floats) -> NoiseModel:
        keep, add, crowding, bias = values.T[:4]
        weights = np.exp(values[:, 4:])
        return NoiseModel(
            expit(keep), expit(keep) * expit(add + mean_log_rate), expit(crowding), bias - weights @ pivots, weights
        )

    def predict(values: Floats) -> Prediction:
        """P(given) = p × keep + (1 − p) × add, and its gradient by the chain rule."""
        model = model_of(values)
        present, slope = link_and_slope(model.logits(scores))
        add, at_random = model.add_on(cells), model.add_at_random(cells.excess)
        by_add, by_logit = (1 - present) * (1 - cells.mixed_up), (model.keep - add) * slope
        gradient = [
            (present * model.keep + by_add * at_random) * (1 - model.keep),
            by_add * at_random * (1 - model.add / model.keep),
            by_add * model.add * cells.excess * model.crowding * (1 - model.crowding),
            by_logit,
            *(by_logit * model.weights[:, index] * (each - pivots[index]) for index, each in enumerate(scores)),
        ]
        return Prediction(present * model.keep + (1 - present) * add, np.stack(gradient, axis=2))

    def fit_with(keep: Prior, add: Prior, log_weight: Prior) -> NoiseModel:
        log_weights = [log_weight._replace(mean=np.log(source.usual_weight)) for source in sources]
        priors = [keep, add, _CROWDING, _BIAS, *log_weights]
        model = model_of(fit_hierarchy(predict, sampled(given), weights * cells.counted, priors, given.sum(0)).values)
        return NoiseModel(**{name: values.astype(np.float32) for name, values in vars(model).items()})

    return fit_with(_KEEP, _ADD, _LOG_WEIGHT), fit_with(_CLEAN_KEEP, _CLEAN_ADD, _CLEAN_LOG_WEIGHT)
