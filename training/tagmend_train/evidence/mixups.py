"""Which tags are given in place of which others.

To a tagger, such a wrong tag looks like one that goes with the other. What gives it away is that it turns up when
the other is missing, and not when the other is there.
"""

import torch
from torch import Tensor

from tagmend_train.evidence.rates import Rates

SOURCES = 4  # per tag
_MOST_TAGS = 1000  # the commonest; rarer ones have too few images to show a mix-up
_FALSE_DISCOVERIES = 0.1


def find_mixups(probs: Tensor, observed: Tensor, rates: Rates) -> tuple[Tensor, Tensor]:
    """`sources` and `strengths` for Rates: one tag's surprising presence, regressed on another's surprising absence."""
    tags, given, known = probs.shape[1], (observed == 1).float(), observed >= 0
    common = given.sum(0).topk(min(tags, _MOST_TAGS)).indices
    chance = rates.chance_given(probs)
    missing = rates.posterior(probs, observed) * (1 - given) - probs * (1 - rates.keep)
    surprise, spread, missing = (
        (values * known)[:, common] for values in (given - chance, chance * (1 - chance), missing)
    )
    # Where the tagger is unsure of the source, its absence may mean that the image shows a look-alike.
    absence = -surprise * probs[:, common] ** 2
    room = 1 - probs[:, common]  # a target that is there anyway is no mix-up, which tells the direction
    together = (absence.T @ (room * surprise)).fill_diagonal_(0)  # [source, target]
    # Half of it as seen, so that a few coincidences are not enough.
    variance = (absence**2).T @ (room**2 * (spread + surprise**2) / 2)
    evidence = together / variance.sqrt().clamp(min=1e-6)
    slopes = together / ((absence * missing).T @ room).clamp(min=1) * _discovered(evidence)
    slopes /= slopes.sum(1, keepdim=True).clamp(min=1)  # a missing tag is replaced once at most

    best = evidence.topk(min(SOURCES, len(common)), dim=0).indices
    sources, strengths = torch.zeros(tags, SOURCES, dtype=torch.long), torch.zeros(tags, SOURCES)
    sources[common, : len(best)] = common[best].T
    strengths[common, : len(best)] = slopes.gather(0, best).T
    return sources, strengths


def _discovered(evidence: Tensor) -> Tensor:
    """Which z-scores pass the Benjamini-Hochberg rule."""
    by_chance = torch.special.ndtr(-evidence.double())
    ordered = by_chance.flatten().sort().values
    passing = ordered[ordered <= _FALSE_DISCOVERIES * torch.arange(1, 1 + len(ordered)) / len(ordered)]
    return by_chance <= (passing.max() if len(passing) else -1)
