"""A model's config from the settings that a user typed or a weights file holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from streetgraph.errors import UserError


def configure(config: type, name: str, settings: Mapping[str, Any]) -> Any:
    """The dataclass `config` of the model `name`, with `settings` in place of its defaults."""
    defaults = dataclasses.asdict(config())
    for key, value in settings.items():
        if key not in defaults:
            raise UserError(f"{name} has no setting {key!r}: it has {', '.join(defaults)}")
        kind = type(defaults[key])
        if not isinstance(value, (int, float) if kind is float else kind):
            raise UserError(f"{name}'s {key} must be like {defaults[key]!r}, not {value!r}")
    return config(**{key: type(defaults[key])(value) for key, value in settings.items()})
