"""How the truth turns into given labels. The arithmetic suits NumPy arrays and torch tensors alike."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rates:
    keep: Any  # per tag: the chance that it is given when truly present
    add: Any  # and when truly absent, on an average image and apart from mix-ups
    crowding: Any = 0.0  # from 0 to 1: how far wrong tags go with the number of true tags in an image
    tags_per_image: Any = 1.0
    sources: Any = None  # [tags, n]: the tags in whose place each is given
    strengths: Any = None  # [tags, n]: the chance of that, when the source is missing

    def mixed_up(self, missing: Any) -> Any:
        """The chance that each tag is given in place of another, from the chance that each is missing."""
        return 0 * missing if self.sources is None else (missing[..., self.sources] * self.strengths).sum(-1)

    def add_at(self, true_tags: Any, mixed_up: Any) -> Any:
        add = self.add * (1 + self.crowding * (true_tags / self.tags_per_image - 1)) + mixed_up
        return add.clip(max=(self.add + self.keep) / 2)

    def add_on(self, probs: Any, missing: Any = None) -> Any:
        """The add rates on images with these probabilities of each tag."""
        missing = probs * (1 - self.keep) if missing is None else missing
        return self.add_at(probs.sum(-1)[..., None], self.mixed_up(missing))

    def chance_given(self, probs: Any) -> Any:
        return probs * self.keep + (1 - probs) * self.add_on(probs)

    def posterior(self, probs: Any, observed: Any) -> Any:
        """The chance that each tag is truly present, having seen both the image and its given labels."""

        def likelihood(rate: Any) -> Any:
            return (observed == 1) * rate + (observed == 0) * (1 - rate) + (observed < 0)

        def posterior_with(add: Any) -> Any:
            if_present, if_absent = probs * likelihood(self.keep), (1 - probs) * likelihood(add)
            return if_present / (if_present + if_absent + 1e-30)

        # A mix-up explains a given tag only where its source is missing.
        return posterior_with(self.add_on(probs, missing=posterior_with(self.add_on(probs)) * (observed == 0)))
