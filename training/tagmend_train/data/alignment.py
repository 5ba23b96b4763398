"""Matching a label table's tags to a model's, by name and in any letter case."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.table import PRESENT, LabelTable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alignment:
    table: LabelTable  # with the model's tags in the model's order; those that the data lacks are unknown
    only_in_model: list[str]
    only_in_data: list[str]

    @property
    def shared_columns(self) -> list[int]:
        lacking = set(self.only_in_model)
        return [column for column, tag in enumerate(self.table.tags) if tag not in lacking]


def align_tags(table: LabelTable, model_tags: Sequence[str]) -> Alignment:
    table = table.spelled_like(model_tags)
    in_model, in_data = set(model_tags), set(table.tags)
    only_in_model = [tag for tag in model_tags if tag not in in_data]
    only_in_data = [tag for tag in table.tags if tag not in in_model]
    return Alignment(table.with_tags(model_tags), only_in_model, only_in_data)


def align_for_scoring(table: LabelTable, model_tags: Sequence[str]) -> Alignment:
    """Also refuses a table on which nothing could be scored, and warns of the tags that will not be."""
    aligned = align_tags(table, model_tags)
    if not aligned.table.count(PRESENT).any():
        raise TagmendError(
            f"No image to be scored has any of the model's tags, which are {some_of(model_tags)}. The data's other "
            f"tags are {some_of(aligned.only_in_data) or 'none'}. `tagmend inspect` shows how the labels were read."
        )
    if aligned.only_in_model:
        log.warning("Not scored, since the data lacks them: %s", some_of(aligned.only_in_model))
    if aligned.only_in_data:
        log.warning("Not scored, since the model lacks them: %s", some_of(aligned.only_in_data))
    return aligned
