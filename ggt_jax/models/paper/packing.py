"""Packs sequences two to a row, so that the decoder blocks spend less on padding.

Each sequence still attends only to itself, so the loss and its gradient do not change.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from ggt_jax.models.attention import Tokens

# One row length means one compilation. This one holds nearly every batch of 5 to 9 nodes.
_ROW_SEQUENCES = 1.7
# For each place in a row, its step in the pair's two padded sequences laid end to end.
Layout = Int[Array, "rows places"]


def pair_up(lengths: np.ndarray, padded: int, devices: int) -> tuple[np.ndarray, np.ndarray] | None:
    """(an order that puts short sequences beside long ones, their layout), if they all fit."""
    if len(lengths) % (2 * devices):
        return None
    ranked, half = np.argsort(lengths, kind="stable"), len(lengths) // 2
    pairs = np.stack([ranked[:half], ranked[::-1][:half]], axis=1)
    places = np.arange(math.ceil(_ROW_SEQUENCES * padded))
    if lengths[pairs].sum(axis=1).max() > len(places):
        return None
    first = lengths[pairs[:, :1]]
    return pairs.ravel(), np.where(places < first, places, places - first + padded).astype(np.int32)


def pack(tokens: Tokens, layout: Layout) -> tuple[Tokens, Bool[Array, "rows 1 places places"]]:
    """(the packed rows, which places each may attend to)."""
    padded, width = tokens.shape[1:]
    rows = jnp.take_along_axis(
        tokens.reshape(len(layout), -1, width), layout[..., None], axis=1, mode="clip"
    )
    later, earlier = layout[:, None, :, None], layout[:, None, None, :]
    return rows, (later // padded == earlier // padded) & (earlier <= later)


def unpack(rows: Tokens, layout: Layout, padded: int) -> Tokens:
    """The inverse of `pack` on real steps. Padding steps hold arbitrary finite values."""
    place = (layout[:, None, :] == jnp.arange(2 * padded)[:, None]).argmax(axis=-1)
    return jnp.take_along_axis(rows, place[..., None], axis=1, mode="clip").reshape(
        2 * len(rows), padded, -1
    )
