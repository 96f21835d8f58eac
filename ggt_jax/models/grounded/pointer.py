"""Chooses the next node: a softmax over image cells and "stop", then an offset in the cell."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.attention import Tokens
from ggt_jax.models.convolution import Grid, unfold
from ggt_jax.models.grounded.grids import cell_centres, cell_weights, with_positions
from ggt_jax.tiles.rendering import from_pixels, to_pixels
from streetgraph.layers import Dense

CELLS = 32
_KEY_WIDTH = 16
_CLAIM_PIXELS = np.array([1.2, 2.5, 6.0], np.float32)
_CELL_PIXELS = np.stack(np.meshgrid(*[cell_centres(CELLS)] * 2), axis=-1).reshape(-1, 2)
CellScores = Float[Array, "batch steps cells"]


class Cells(NamedTuple):
    """What the pointer reads from an image, once."""

    logits: Float[Array, "batch cells"]
    positions: Float[Array, "batch cells 2"]
    claim_gates: Float[Array, "batch scales cells"]
    keys: Float[Array, "batch features width"]


class Pointer(nn.Module):
    dtype: str

    def setup(self) -> None:
        self.cell_head = Dense(4 * (3 + len(_CLAIM_PIXELS)), self.dtype, init_scale=0.3)
        self.key_head = Dense(_KEY_WIDTH, self.dtype)
        self.query_head = Dense(_KEY_WIDTH + 1, self.dtype, init_scale=0.1)
        self.claim_head = Dense(len(_CLAIM_PIXELS), self.dtype, init_scale=0.1)

    def read(self, fine: Grid) -> Cells:
        cells = unfold(self.cell_head(fine), 2).reshape(len(fine), CELLS * CELLS, -1)
        return Cells(
            logits=3 * cells[..., 0] - 3,
            positions=_CELL_PIXELS + cells[..., 1:3],
            claim_gates=1 + cells[..., 3:].swapaxes(1, 2),
            keys=self.key_head(with_positions(fine)),
        )

    def claims(self, cells: Cells, states: Tokens, nodes: Float[Array, "b steps 2"]) -> CellScores:
        """How strongly each placed node rules out the cells round it."""
        offsets = to_pixels(nodes)[:, :, None, :, None] - cell_centres(CELLS)
        falloff = jnp.exp(-0.5 * (offsets / _CLAIM_PIXELS[:, None, None]) ** 2)
        strength = self.claim_head(states) + jnp.array([8.0, 3.0, 0.3])
        rows, columns = strength[..., None] * falloff[..., 1, :], falloff[..., 0, :]
        gates = cells.claim_gates.reshape(len(nodes), 1, -1, CELLS, CELLS)
        total = sum(
            gates[:, :, scale] * rows[:, :, scale, :, None] * columns[:, :, scale, None, :]
            for scale in range(len(_CLAIM_PIXELS))
        )
        return jnp.reshape(total, (*nodes.shape[:2], -1))

    def logits(
        self, cells: Cells, states: Tokens, claimed: CellScores
    ) -> tuple[CellScores, Float[Array, "batch steps"]]:
        """The scores of the cells and of stopping, given the summed claims of the nodes so far."""
        queries = self.query_head(states)
        matches = jnp.einsum("btd,bcd->btc", queries[..., :-1], cells.keys)
        matches = matches.reshape(*states.shape[:2], CELLS // 2, 1, CELLS // 2, 1)
        matches = jnp.tile(matches, (2, 1, 2)).reshape(claimed.shape)
        return cells.logits[:, None] + matches - claimed, queries[..., -1]


def point(
    cells: Cells, logits: Float[Array, "batch cells"], stop_logit: Float[Array, " batch"]
) -> tuple[Float[Array, "batch 2"], Bool[Array, " batch"]]:
    """The greedy next node, and whether stopping outweighs all the cells together."""
    # The first of the best cells. On a CPU, `argmax` takes ten times as long.
    is_best, places = logits == logits.max(axis=-1, keepdims=True), jnp.arange(float(CELLS**2))
    best = jnp.where(is_best, places, places[-1]).min(axis=-1).astype(int)
    pixels = jnp.take_along_axis(cells.positions, best[:, None, None], axis=1)[:, 0]
    return from_pixels(pixels).clip(-1, 1), stop_logit > jax.nn.logsumexp(logits, axis=-1)


def pointing_losses(
    cells: Cells, logits: CellScores, stop_logits: Array, graphs: TileGraphs, counted: Array
) -> tuple[Array, Array]:
    """(cross-entropy, offset error). Any node not yet placed is right, so order is free."""
    weights = cell_weights(graphs.nodes, CELLS) * graphs.is_node[..., None]
    steps = jnp.arange(graphs.capacity + 1)
    remaining = graphs.node_count[:, None] - steps
    to_come = jnp.arange(graphs.capacity) >= steps[:, None]
    hits = (jnp.einsum("btc,bnc->btn", logits, weights) * to_come).sum(axis=-1)
    right = jnp.where(remaining > 0, hits / jnp.maximum(remaining, 1), stop_logits)
    normaliser = jnp.logaddexp(jax.nn.logsumexp(logits, axis=-1), stop_logits)
    is_step = (remaining >= 0) & counted[:, None]
    cross_entropy = jnp.sum(normaliser - right, where=is_step) / is_step.sum().clip(1)

    mass = weights.sum(axis=1)[..., None]
    targets = jnp.einsum("bnc,bnd->bcd", weights, to_pixels(graphs.nodes)) / (mass + 1e-6)
    offset_error = (mass * jnp.abs(cells.positions - targets)).sum() / (mass.sum() + 1)
    return cross_entropy, offset_error
