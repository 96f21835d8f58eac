"""What the GGT attends to: self-attention beside adjacency (figure 4c), and equation 3's masks."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from matplotlib.figure import Figure

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.attention import split_heads
from ggt_jax.models.base import TileModel
from ggt_jax.models.paper.encoder import FEATURE_SIDE
from ggt_jax.models.paper.sequences import to_rows
from ggt_jax.reproduction.figures.drawing import draw_graph, draw_image, panels
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.spec import IMAGE_SIZE

_HEADS_SHOWN = 3
_FEATURE_REACH = 2 * FEATURE_SIDE / IMAGE_SIZE


class Attention(NamedTuple):
    """A GGT's attention under teacher forcing on `graphs`, which are in canonical order."""

    graphs: TileGraphs
    images: Float[Array, "tiles size size"]
    weights: Float[Array, "tiles blocks heads steps steps"]
    masks: Float[Array, "tiles steps 900"]


@functools.partial(jax.jit, static_argnums=0)
def read_attention(model: TileModel, variables: Mapping[str, Any], truth: TileGraphs) -> Attention:
    config = model.config
    graphs = jax.vmap(canonical_order)(truth).with_capacity(config.max_nodes)
    images = jax.vmap(render)(graphs)
    _, kept = model.apply(
        variables,
        images,
        to_rows(graphs, config.frontier),
        capture_intermediates=lambda module, _: module.name == "qkv",
    )
    seen, weights = kept["intermediates"], []
    for block in range(config.blocks):
        projected = jnp.float32(seen[f"blocks_{block}"]["attention"]["qkv"]["__call__"][0])
        queries, keys, _ = (split_heads(one, config.heads) for one in jnp.split(projected, 3, -1))
        scores = queries @ keys.mT * keys.shape[-1] ** -0.5
        weights.append(jax.nn.softmax(scores, where=jnp.tri(scores.shape[-1], dtype=bool)))
    return Attention(graphs, images, jnp.stack(weights, 1), seen["context_attention"]["mask"][0])


def self_attention(attention: Attention, examples: int) -> Figure:
    """The first tiles, under the heads that follow the adjacency matrix best over all tiles.

    Step t writes node t and step j + 1 is fed node j, so weight (t, j + 1) stands for link (t, j).
    """
    graphs, capacity = attention.graphs, attention.graphs.capacity
    weights = attention.weights[..., :capacity, 1 : capacity + 1]
    weights = weights.reshape(len(weights), -1, capacity, capacity)
    is_pair = graphs.is_node[..., None] & np.tri(capacity, k=-1, dtype=bool)
    correlations = np.corrcoef(graphs.links[is_pair], weights.swapaxes(0, 1)[:, is_pair])[0, 1:]
    heads = np.argsort(-correlations)[:_HEADS_SHOWN]
    figure, grid = panels([""] * min(examples, len(weights)), 2 + len(heads), inches=2.0)
    for tile, row in enumerate(grid):
        graph = graphs.take(tile)
        draw_graph(row[0], graph, numbered=True)
        for axes, matrix in zip(
            row[1:], [np.tril(graph.links), *weights[tile, heads]], strict=True
        ):
            axes.imshow(matrix[: graph.node_count, : graph.node_count], vmin=0)
    grid[0, 1].set_title("adjacency")
    for axes, head in zip(grid[0, 2:], heads, strict=True):
        block, number = divmod(head, attention.weights.shape[2])
        axes.set_title(f"block {block + 1}, head {number + 1}\nr = {correlations[head]:.2f}")
    return figure


def context_attention(attention: Attention, examples: int) -> Figure:
    """Each step's mask m_t over the roads, with the node that the step writes circled."""
    graphs = attention.graphs.take(slice(examples))
    figure, grid = panels([""] * len(graphs.nodes), 1 + graphs.node_count.max())
    for tile, row in enumerate(grid):
        graph = graphs.take(tile)
        draw_image(row[0], attention.images[tile])
        for step, axes in enumerate(row[1 : 1 + graph.node_count]):
            mask = attention.masks[tile, step].reshape(FEATURE_SIDE, FEATURE_SIDE)
            axes.imshow(mask, cmap="Blues", vmin=0, extent=(-_FEATURE_REACH, _FEATURE_REACH) * 2)
            axes.scatter(*graph.nodes[step], s=120, facecolor="none", edgecolor="red")
            draw_graph(axes, graph, colour="#0003")
            axes.set_title(f"step {step}", fontsize=8)
        for axes in row[1 + graph.node_count :]:
            axes.set_axis_off()
    return figure
