"""The loss of equations 4 and 5."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from ggt_jax.models.base import Losses

Mask = Bool[Array, "..."] | bool


def reconstruction_loss(
    predicted: tuple[Float[Array, "*batch links"], Float[Array, "*batch 2"]],
    true: tuple[Array, Array],
    is_real: tuple[Mask, Mask],
    link_share: float,
) -> Losses:
    """λ BCE(Ã, A) + (1 - λ) MSE(X̃, X). Each pair is (links, positions); Ã comes as logits.

    The means are over what `is_real`. The part called `padded` is the public code's convention:
    the same sums, divided by the padded size.
    """
    errors = (
        optax.sigmoid_binary_cross_entropy(predicted[0], true[0]),
        jnp.square(predicted[1] - true[1]),
    )
    shares = (link_share, 1 - link_share)
    links, positions = (error.mean(where=mask) for error, mask in zip(errors, is_real, strict=True))
    padded = sum(
        share * (error * mask).mean()
        for share, error, mask in zip(shares, errors, is_real, strict=True)
    )
    total = shares[0] * links + shares[1] * positions
    return total, {"links": links, "positions": positions, "padded": jnp.asarray(padded)}
