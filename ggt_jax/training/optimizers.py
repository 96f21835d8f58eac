"""A recipe's Optax transformation."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from ggt_jax.training.recipe import Recipe

_MIN_MUON_WIDTH = 32


def make_optimizer(recipe: Recipe, steps: int) -> optax.GradientTransformation:
    def rate(step: Any) -> jax.Array:
        warming = (step + 1) / (recipe.warmup_steps + 1)
        cooling = 2 * (1 - step / steps) if recipe.schedule == "linear" else 1
        return recipe.learning_rate * jnp.minimum(warming, cooling).clip(0, 1)

    if recipe.optimizer == "adam":
        return optax.chain(optax.add_decayed_weights(recipe.weight_decay), optax.adam(rate))
    muon = optax.contrib.muon(
        rate,
        weight_decay=recipe.weight_decay,
        muon_weight_dimension_numbers=lambda params: jax.tree.map(_as_matrix, params),
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(5.0), muon)


def _as_matrix(param: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
    """How Muon sees a kernel. Vectors and narrow heads are left to Adam."""
    if param.ndim not in (2, 4) or min(param.shape[-2:]) < _MIN_MUON_WIDTH:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(param.ndim - 1)), param.ndim - 1)
