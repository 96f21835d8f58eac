"""A model's config from the settings that a user typed or a weights file holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from streetgraph.errors import UserError

_MAY_BE_ZERO = ("context_layers", "fold", "folds", "link_share")
_DTYPES = ("bfloat16", "float32")


def configure(config: type, name: str, settings: Mapping[str, Any]) -> Any:
    """The dataclass `config` of the model `name`, with `settings` in place of its defaults."""
    defaults = dataclasses.asdict(config())
    for key, value in settings.items():
        if key not in defaults:
            raise UserError(f"{name} has no setting {key!r}: it has {', '.join(defaults)}")
        kind = type(defaults[key])
        if not isinstance(value, (int, float) if kind is float else kind):
            raise UserError(f"{name}'s {key} must be like {defaults[key]!r}, not {value!r}")
        if kind in (int, float) and not (value > 0 or (value == 0 and key in _MAY_BE_ZERO)):
            raise UserError(f"{name}'s {key} must be above zero, not {value!r}")
    chosen = {**defaults, **settings}
    if chosen.get("width", 0) % chosen.get("heads", 1):
        raise UserError(f"{name}'s width, {chosen['width']}, must be a multiple of its heads")
    if chosen["dtype"] not in _DTYPES:
        raise UserError(f"{name}'s dtype must be {' or '.join(_DTYPES)}, not {chosen['dtype']!r}")
    return config(**{key: type(defaults[key])(value) for key, value in settings.items()})
