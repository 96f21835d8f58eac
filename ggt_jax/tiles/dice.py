"""Random numbers for one picture, cut from one draw: many small draws are slow."""

import jax
from jaxtyping import Array, Float


class Dice:
    def __init__(self, key: Array, values: int = 1024) -> None:
        self._values = jax.random.uniform(key, (values,))
        self._used = 0

    def uniform(self, low: float = 0, high: float = 1, count: int = 0) -> Array:
        """`count` values, or a scalar."""
        start, self._used = self._used, self._used + max(count, 1)
        values = jax.lax.slice_in_dim(self._values, start, self._used)
        return low + (high - low) * (values if count else values[0])

    def log_uniform(self, low: float, high: float, count: int = 0) -> Array:
        return low * (high / low) ** self.uniform(count=count)

    def chance(self, probability: float, count: int = 0) -> Array:
        return self.uniform(count=count) < probability

    def field(self, knots: int, size: int) -> Float[Array, "size size"]:
        """Smooth noise, roughly in [-1, 1], that changes over 1 / `knots` of the picture."""
        grid = self.uniform(-1, 1, knots * knots).reshape(knots, knots)
        return jax.image.resize(grid, (size, size), "cubic")
