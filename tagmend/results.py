"""The one result per image that Python, the command line and HTTP all give."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from tagmend.errors import TagmendError


class ScoredTag(TypedDict):
    tag: str
    score: float


class Failure(TypedDict):
    code: str
    message: str


class Result(TypedDict):
    """Has either `tags` or `error`."""

    image: str
    tags: NotRequired[list[ScoredTag]]
    scores: NotRequired[dict[str, float]]
    error: NotRequired[Failure]


class NonFiniteScoresError(TagmendError):
    code = "non_finite_scores"


@dataclass(frozen=True)
class Selection:
    """Which tags a result lists. By default, those that reach the model's own thresholds."""

    top_k: int | None = None  # alone, the k best whatever their scores; with `threshold`, at most k of those
    threshold: float | None = None  # one for every tag, in place of the model's
    scores: bool = False  # also give every tag's score

    def __post_init__(self) -> None:
        if self.top_k is not None and self.top_k < 1:
            raise TagmendError(f"top_k must be at least 1, not {self.top_k}")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise TagmendError(f"threshold must be from 0 to 1, not {self.threshold}")


def describe_failure(error: TagmendError) -> Failure:
    return {"code": getattr(error, "code", "error"), "message": str(error)}
