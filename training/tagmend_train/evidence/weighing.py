"""One probability per (photo, tag), from all the evidence: names, learnt scores, given labels and answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tagmend_train.evidence.answers import Answers, Feature, Recalibration, recalibrate, spread_to_look_alikes
from tagmend_train.evidence.hierarchy import Floats, Prior
from tagmend_train.evidence.noise_model import Explanation, Labels, Source, explain_labels
from tagmend_train.evidence.omission import casual_logits, casualness

_NOTICEABLY_MISSING = 0.1
_CLEAR = 3  # in log-odds

# How far answers may move the weight of each feature: for all tags, and for one.
_BIAS = Prior(0, shared_deviation=1, tag_deviation=0.7, trend_deviation=0.2)
_SHARPNESS = Prior(0, shared_deviation=0.22, tag_deviation=0.1)
_SHARPNESS_WITHOUT_NAMES = Prior(0, shared_deviation=0.5, tag_deviation=0.15)
_GIVEN = Prior(0, shared_deviation=0.7, tag_deviation=0.3)
_CASUALNESS = Prior(0, shared_deviation=0.5, tag_deviation=0.05)
_LOOK_ALIKES = Prior(1, shared_deviation=0.25, tag_deviation=0.1)
_SOURCE = Prior(0, shared_deviation=0.3, tag_deviation=0.1)


class NameEvidence(NamedTuple):
    logits: Floats  # [photos, tags], from the names alone
    trust: Floats  # [tags]


@dataclass(frozen=True)
class Evidence:
    probs: Floats  # [photos, tags]: that the tag is truly present; an answered pair has its answer
    observed: Labels  # as given, before any answer
    answers: Answers
    explained: Explanation
    casualness: float
    recalibration: Recalibration

    @property
    def looks_incomplete(self) -> bool:
        return bool((self.probs * (self.observed == 0)).sum() > _NOTICEABLY_MISSING * self.probs.sum())


def weigh_evidence(
    observed: Labels,
    sources: Sequence[Source],
    names: NameEvidence | None,
    answers: Answers,
    appearance: Floats | None = None,
) -> Evidence:
    """`sources` score each photo without having seen its labels. `appearance` is a unit vector per photo."""
    never_given = ~(observed == 1).any(0)
    counted = np.where(never_given, np.int8(-1), observed)  # that nobody gave a tag says nothing of any one photo
    explained = explain_labels(counted, sources)
    thorough = explained.posterior_logits
    name_logits, trust = names or (np.zeros_like(thorough), np.zeros(len(never_given), dtype=np.float32))
    casual = casual_logits(counted, explained, name_logits, trust)
    degree = casualness(counted, explained, name_logits, trust)
    before = thorough + degree * (casual - thorough)
    # Such a tag has only its name to go by, and without that is expected on less than one photo.
    before[:, never_given] = casual[:, never_given] = (
        name_logits[:, never_given] if names else -np.log(10 * len(observed))
    )

    features = [
        Feature(np.ones(1, dtype=np.float32), _BIAS),
        Feature(casual.clip(-_CLEAR, _CLEAR), _SHARPNESS if trust.mean() > 0.5 else _SHARPNESS_WITHOUT_NAMES),
        Feature((observed == 1).astype(np.float32), _GIVEN),
        Feature(np.where(never_given, 0, casual - before), _CASUALNESS),
        *(Feature(_disagreement(source, casual), _SOURCE) for source in sources),
    ]
    recalibration = recalibrate(before, features, answers)
    if appearance is not None and answers.fair.any():
        features.append(Feature(spread_to_look_alikes(recalibration.logits(), appearance, answers), _LOOK_ALIKES))
        recalibration = recalibrate(before, features, answers)
    probs = expit(recalibration.logits())
    probs[answers.rows, answers.columns] = answers.present
    return Evidence(probs, observed, answers, explained, degree, recalibration)


def _disagreement(source: Source, logits: Floats) -> Floats:
    """What the source says beyond `logits`: its residual from a line through the pairs that are in doubt."""
    doubt = expit(logits) * expit(-logits) + 1e-12
    doubt /= doubt.sum(0)
    scores, logits = (values - (doubt * values).sum(0) for values in (source.scores, logits))
    residual = scores - logits * (doubt * scores * logits).sum(0) / ((doubt * logits**2).sum(0) + 1e-12)
    return (residual / np.sqrt((doubt * residual**2).sum(0) + 1e-12)).clip(-2, 2)
