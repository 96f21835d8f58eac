"""Scores each node's link to every earlier node, from the image between them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ggt_jax.graphs import TileGraphs, node_pairs
from ggt_jax.models.attention import Tokens
from ggt_jax.models.base import Images
from ggt_jax.tiles.rendering import to_pixels
from ggt_jax.tiles.spec import IMAGE_SIZE
from streetgraph.layers import Dense

_ALONG = (np.arange(12, dtype=np.float32) + 0.5) / 12
_FAR_PIXELS = 8.0


class LinkScorer(nn.Module):
    """Logits for `node_pairs`, from the nodes' states and the predicted centrelines."""

    width: int
    dtype: str

    @nn.compact
    def __call__(
        self, graphs: TileGraphs, states: Tokens, centrelines: Images
    ) -> Float[Array, "batch pairs"]:
        later, earlier = node_pairs(graphs.capacity)
        pixels = to_pixels(graphs.nodes)
        start, step = pixels[:, earlier], pixels[:, later] - pixels[:, earlier]
        length = jnp.sqrt((step**2).sum(axis=-1) + 1e-3)
        direction = step / length[..., None]
        samples = _sample(centrelines, start[:, :, None] + _ALONG[:, None] * step[:, :, None])
        measures = [
            samples.min(axis=-1),
            samples.mean(axis=-1),
            jnp.log(length) - 2,
            *_nodes_in_the_way(graphs, pixels, start, direction, length),
        ]
        evidence = jnp.concatenate([3 * samples - 1, jnp.stack(measures, axis=-1)], axis=-1)
        hidden = Dense(self.width, self.dtype, name="evidence")(evidence)

        # Each end says whether a road leaves it in the other's direction.
        exits = Dense(self.width, self.dtype, name="exits")(states)
        heading = Dense(self.width, self.dtype, name="heading")
        for end, towards in ((earlier, direction), (later, -direction)):
            hidden += jnp.einsum("pn,bnd->bpd", np.eye(graphs.capacity)[end], exits) * heading(
                _harmonics(towards)
            )
        hidden = nn.relu(Dense(self.width, self.dtype, name="hidden")(nn.relu(hidden)))
        return 3 * Dense(1, self.dtype, init_scale=0.3, name="logit")(hidden)[..., 0] - 2


def _sample(images: Images, pixels: Float[Array, "batch pairs samples 2"]) -> Array:
    """Bilinear samples. One gather of each pixel's 2 × 2 block is far quicker than four."""
    blocks = jnp.stack(
        [images[:, :-1, :-1], images[:, :-1, 1:], images[:, 1:, :-1], images[:, 1:, 1:]], axis=-1
    )
    position = (pixels - 0.5).clip(0, IMAGE_SIZE - 1.001)
    column, row = jnp.moveaxis(position.astype(int), -1, 0)
    right, down = jnp.moveaxis(position % 1, -1, 0)
    take = jax.vmap(lambda tile, index: tile.reshape(-1, 4).at[index].get(mode="promise_in_bounds"))
    block = take(blocks, row * (IMAGE_SIZE - 1) + column)
    top = block[..., 0] + right * (block[..., 1] - block[..., 0])
    bottom = block[..., 2] + right * (block[..., 3] - block[..., 2])
    return top + down * (bottom - top)


def _nodes_in_the_way(
    graphs: TileGraphs, pixels: Array, start: Array, direction: Array, length: Array
) -> list[Array]:
    """How near another node lies to the segment: a road through it would be two links."""
    x = pixels[:, None, :, 0] - start[..., :1]
    y = pixels[:, None, :, 1] - start[..., 1:]
    along = x * direction[..., :1] + y * direction[..., 1:]
    across = jnp.abs(x * direction[..., 1:] - y * direction[..., :1])
    between = graphs.is_node[:, None] & (along > 1) & (along < length[..., None] - 1)
    nearest = jnp.where(between, across, _FAR_PIXELS).min(axis=-1).clip(max=_FAR_PIXELS)
    return [nearest / 2 - 2, 3 * jnp.exp(-nearest)]


def _harmonics(direction: Float[Array, "... 2"]) -> Float[Array, "... 8"]:
    """cos kθ and sin kθ for k from 1 to 4."""
    x, y = direction[..., 0], direction[..., 1]
    terms = [x, y]
    for _ in range(3):
        cosine, sine = terms[-2:]
        terms += [cosine * x - sine * y, sine * x + cosine * y]
    return jnp.stack(terms, axis=-1)
