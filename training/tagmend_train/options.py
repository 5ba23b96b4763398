"""Building a dataclass of options from a recipe or the command line, with every key and type checked."""

import dataclasses
import difflib
import types
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar

from tagmend.errors import TagmendError

Options = TypeVar("Options")


def build(kind: type[Options], values: Mapping[str, Any], owner: str, other_names: Iterable[str] = ()) -> Options:
    hints = typing.get_type_hints(kind)
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    for name in values:
        if name not in names:
            close = difflib.get_close_matches(str(name), [*names, *other_names], n=1)
            cure = f"Did you mean {close[0]}?" if close else f"Its options are: {', '.join(names) or 'none'}."
            raise TagmendError(f"{owner} has no option {name!r}. {cure}")
    return kind(**{name: _converted(name, value, hints[name]) for name, value in values.items()})


def require(options: object, low: float, high: float, *names: str) -> None:
    """Refuses any of these fields that is set and lies outside low..high."""
    for name in names:
        value = getattr(options, name)
        if value is not None and not low <= value <= high:
            raise TagmendError(f"{name} is {value}, but must be from {low:g} to {high:g}.")


def _converted(name: str, value: Any, hint: Any) -> Any:
    choices = typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)
    for choice in choices:
        if typing.get_origin(choice) is Literal:
            if value in typing.get_args(choice):
                return value
        elif choice is float and type(value) in (int, str):  # YAML reads 1e-4 as text
            with suppress(ValueError):
                return float(value)
        elif type(value) is (typing.get_origin(choice) or choice):
            return value
    raise TagmendError(f"{name} is {value!r}, but must be {' or '.join(map(_described, choices))}.")


def _described(hint: Any) -> str:
    if typing.get_origin(hint) is Literal:
        return "one of " + ", ".join(typing.get_args(hint))
    words = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "null"}
    return words.get(hint, "a mapping")
