"""Frozen configs from the JSON of a weights file."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

Config = TypeVar("Config")


def from_json(kind: type[Config], fields: Mapping[str, Any]) -> Config:
    """The inverse of `dataclasses.asdict`. JSON has no tuples, and jit needs a hashable config."""
    hints = typing.get_type_hints(kind)
    return kind(**{name: _value(hints[name], value) for name, value in fields.items()})


def _value(hint: Any, value: Any) -> Any:
    nested = [one for one in (hint, *typing.get_args(hint)) if dataclasses.is_dataclass(one)]
    if nested and value is not None:
        return from_json(typing.cast(type, nested[0]), value)
    return tuple(value) if isinstance(value, list) else value
