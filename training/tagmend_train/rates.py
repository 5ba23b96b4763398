"""How the truth turns into given labels. The arithmetic suits NumPy arrays and torch tensors alike."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rates:
    keep: Any  # per tag: the chance that it is given when truly present
    add: Any  # and when truly absent, on an average image
    crowding: Any = 0.0  # from 0 to 1: how far wrong tags go with the number of true tags in an image
    tags_per_image: Any = 1.0

    def add_on(self, probs: Any) -> Any:
        """The add rates on images with these probabilities of each tag."""
        return self.add_at(probs.sum(-1)[..., None])

    def add_at(self, true_tags: Any) -> Any:
        add = self.add * (1 + self.crowding * (true_tags / self.tags_per_image - 1))
        return add.clip(max=(self.add + self.keep) / 2)

    def chance_given(self, probs: Any) -> Any:
        return probs * self.keep + (1 - probs) * self.add_on(probs)

    def posterior(self, probs: Any, observed: Any) -> Any:
        """The chance that each tag is truly present, having seen both the image and its given label."""

        def likelihood(rate: Any) -> Any:
            return (observed == 1) * rate + (observed == 0) * (1 - rate) + (observed < 0)

        if_present, if_absent = probs * likelihood(self.keep), (1 - probs) * likelihood(self.add_on(probs))
        return if_present / (if_present + if_absent + 1e-30)
