"""Civic Issue Graphs from photos: `civic_jax.describe(["photo.jpg"])`."""

from typing import TYPE_CHECKING

from streetgraph.lazy import lazy_attributes

if TYPE_CHECKING:
    from civic_jax.output.describing import Describer, describe

__all__ = ["Describer", "describe"]
__getattr__ = lazy_attributes(__name__, dict.fromkeys(__all__, "output.describing"))
