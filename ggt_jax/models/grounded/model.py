"""The grounded model: its transformer, teacher-forced loss and decoding steps."""

import dataclasses
import functools
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import TileGraphs, edge_segments, node_pairs
from ggt_jax.models import attention
from ggt_jax.models.attention import KeysValues, Tokens
from ggt_jax.models.base import Images, Losses, ModelConfig, TileModel
from ggt_jax.models.convolution import Grid, fold, unfold
from ggt_jax.models.grounded import grids, pointer
from ggt_jax.models.grounded.encoder import CELL_PIXELS, FINE_CELLS, MapEncoder, TileFitter
from ggt_jax.models.grounded.links import LinkScorer
from ggt_jax.tiles.ordering import reorder
from ggt_jax.tiles.rendering import PIXELS_PER_UNIT, distance_field, to_pixels
from ggt_jax.tiles.windows import Surroundings
from streetgraph.layers import Dense

# Decoding feeds back nodes that are slightly off, so teacher forcing does too.
_JITTER_PIXELS = 0.35
_CENTRELINE_PIXELS = 1.0
_CENTRELINE_WEIGHT = 40.0
_LINK_CAPACITIES = (12, 20, 32)


@dataclasses.dataclass(frozen=True)
class GroundedConfig(ModelConfig):
    channels: int = 32
    width: int = 64
    blocks: int = 2
    heads: int = 2
    link_width: int = 32


class Context(NamedTuple):
    features: Float[Array, "batch cells channels"]
    memory: KeysValues
    cells: pointer.Cells
    centreline_logits: Images


class State(NamedTuple):
    """Decoding so far. `latest` is the transformer's output after the last node placed."""

    nodes: Float[Array, "batch capacity 2"]
    node_count: Array
    node_states: Tokens
    latest: Tokens
    claimed: pointer.CellScores
    caches: tuple[KeysValues, ...]


class _Block(nn.Module):
    config: GroundedConfig

    @nn.compact
    def __call__(
        self, tokens: Tokens, memory: KeysValues, cache: KeysValues | None, position: Array | int
    ) -> tuple[Tokens, KeysValues]:
        width, heads, dtype = self.config.width, self.config.heads, self.config.dtype
        update, cache = attention.CausalSelfAttention(heads, dtype, 0.5)(
            nn.RMSNorm()(tokens), cache, position
        )
        tokens += update
        queries = attention.split_heads(Dense(width, dtype)(nn.RMSNorm()(tokens)), heads)
        tokens += Dense(width, dtype, init_scale=0.5)(attention.attend(queries, memory))
        return tokens + attention.FeedForward(2 * width, dtype, 0.5)(nn.RMSNorm()(tokens)), cache


def centreline_logits(survey: Grid) -> Images:
    """The log-odds that each pixel of a surveyed map is on the middle of a road."""
    return unfold(survey[..., -(CELL_PIXELS**2) :], CELL_PIXELS)[..., 0]


def _no_surroundings(images: Images, graphs: TileGraphs) -> Surroundings:
    count = len(images)
    segments = jax.vmap(edge_segments)(graphs)
    corners, counted = jnp.zeros((count, 2), int), jnp.ones(count, bool)
    return Surroundings(corners, segments, jnp.ones_like(images), counted)


def _centreline_loss(logits: Images, around: Surroundings) -> Array:
    distances = jax.vmap(lambda one: distance_field(one, size=logits.shape[1]))(around.segments)
    ridges = jnp.exp(-0.5 * (distances / _CENTRELINE_PIXELS) ** 2)
    errors = optax.sigmoid_binary_cross_entropy(logits, ridges)
    return (errors * around.known).sum() / (around.known.sum() + 1)


class Grounded(TileModel):
    """Places nodes by pointing at image cells, then links each to earlier ones."""

    config: GroundedConfig
    stops_early: ClassVar[bool] = True

    def setup(self) -> None:
        config = self.config
        self.encoder = MapEncoder(config.channels, config.dtype)
        self.fitter = TileFitter(config.dtype)
        self.centreline_head = Dense(CELL_PIXELS**2, config.dtype, init_scale=0.3)
        self.memory_head = Dense(2 * config.width, config.dtype)
        self.start_token = self.param("start_token", nn.initializers.normal(1.0), (config.width,))
        self.embed = Dense(config.width, config.dtype)
        self.blocks = [_Block(config) for _ in range(config.blocks)]
        self.norm = nn.RMSNorm()
        self.pointer = pointer.Pointer(config.dtype)
        self.links = LinkScorer(config.link_width, config.dtype)

    @property
    def decoding_steps(self) -> int:
        return self.config.max_nodes

    def __call__(self, context: Context, graphs: TileGraphs) -> tuple[Array, Array, Array]:
        """Teacher forcing: cell and stop logits before each node and after all; link logits."""
        first = jnp.tile(self.start_token, (len(graphs.nodes), 1, 1))
        tokens = jnp.concatenate([first, self._embed(context, graphs.nodes)], axis=1)
        states, _ = self._transform(context, tokens, (None,) * len(self.blocks), 0)
        claims = self.pointer.claims(context.cells, states[:, 1:], graphs.nodes)
        before = jnp.tri(graphs.capacity + 1, graphs.capacity, -1)
        claimed = jnp.einsum("tn,bnc->btc", before, claims)
        logits, stop_logits = self.pointer.logits(context.cells, states, claimed)
        return logits, stop_logits, self._link_logits(context, graphs, states[:, 1:])

    def loss(
        self,
        images: Images,
        graphs: TileGraphs,
        key: Array,
        training: bool,
        layout: Surroundings | None = None,
    ) -> Losses:
        """With a `layout`, the images are windows, each of which holds its graph's tile."""
        around = layout or _no_surroundings(images, graphs)
        order_key, jitter_key = jax.random.split(key)
        lots = jnp.where(graphs.is_node, jax.random.uniform(order_key, graphs.is_node.shape), 2)
        graphs = jax.vmap(reorder)(graphs, jnp.argsort(lots))
        jitter = jax.random.normal(jitter_key, graphs.nodes.shape) * _JITTER_PIXELS
        fed = graphs._replace(nodes=(graphs.nodes + jitter / PIXELS_PER_UNIT).clip(-1, 1))
        survey = self.survey(images)
        shape = (FINE_CELLS, FINE_CELLS, survey.shape[-1])
        cut = jax.vmap(lambda grid, at: jax.lax.dynamic_slice(grid, (at[1], at[0], 0), shape))
        context = self.encode(
            survey if layout is None else cut(survey, around.corners // CELL_PIXELS)
        )
        logits, stop_logits, link_logits = self(context, fed)

        pointing, offsets = pointer.pointing_losses(
            context.cells, logits, stop_logits, graphs, around.counted
        )
        later, earlier = node_pairs(graphs.capacity)
        errors = optax.sigmoid_binary_cross_entropy(link_logits, graphs.links[:, later, earlier])
        links = (errors * graphs.is_node[:, later]).sum() / (graphs.node_count.sum() + 1)
        centrelines = _centreline_loss(centreline_logits(survey), around)
        total = pointing + 0.5 * offsets + links + _CENTRELINE_WEIGHT * centrelines
        parts = {"pointing": pointing, "offsets": offsets, "links": links}
        return total, {**parts, "centrelines": centrelines}

    def survey(self, images: Images) -> Grid:
        """Each cell's features and then its pixels' centreline logits, for a map of any size."""
        features = self.encoder(images)
        return jnp.concatenate([features, 3 * self.centreline_head(features) - 3], axis=-1)

    def encode(self, survey: Grid) -> Context:
        fine = self.fitter(survey[..., : self.config.channels])
        memory = jnp.split(self.memory_head(grids.with_positions(fold(fine, 2))), 2, axis=-1)
        return Context(
            features=fine.reshape(len(fine), -1, fine.shape[-1]),
            memory=KeysValues(*(attention.split_heads(part, self.config.heads) for part in memory)),
            cells=self.pointer.read(fine),
            centreline_logits=centreline_logits(survey),
        )

    def start(self, images: Images | Grid) -> tuple[Context, State]:
        """From tile images, or from the tiles' parts of a `survey`."""
        config, batch = self.config, len(images)
        context = self.encode(self.survey(images) if images.ndim == 3 else images)
        cache = attention.empty_cache(batch, config.heads, config.max_nodes + 1, config.width)
        first = jnp.tile(self.start_token, (batch, 1, 1))
        latest, caches = self._transform(context, first, (cache,) * config.blocks, 0)
        return context, State(
            nodes=jnp.zeros((batch, config.max_nodes, 2)),
            node_count=jnp.zeros(batch, jnp.int32),
            node_states=jnp.zeros((batch, config.max_nodes, config.width)),
            latest=latest,
            claimed=jnp.zeros((batch, 1, pointer.CELLS**2)),
            caches=caches,
        )

    def step(
        self, context: Context, state: State, position: Array
    ) -> tuple[State, Bool[Array, " batch"]]:
        logits, stop_logits = self.pointer.logits(context.cells, state.latest, state.claimed)
        node, stops = pointer.point(context.cells, logits[:, 0], stop_logits[:, 0])
        done = stops | (state.node_count < position)
        token = self._embed(context, node[:, None])
        latest, caches = self._transform(context, token, state.caches, position + 1)
        return State(
            nodes=state.nodes.at[:, position].set(node * ~done[:, None]),
            node_count=state.node_count + ~done,
            node_states=state.node_states.at[:, position].set(latest[:, 0]),
            latest=latest,
            claimed=state.claimed + self.pointer.claims(context.cells, latest, node[:, None]),
            caches=caches,
        ), done

    def finish(self, context: Context, state: State) -> TileGraphs:
        full = self.config.max_nodes
        unlinked = TileGraphs(
            state.nodes, jnp.zeros((len(state.nodes), full, full)), state.node_count
        )

        def link(capacity: int, model: Grounded) -> TileGraphs:
            graphs = unlinked.with_capacity(capacity)
            later, earlier = node_pairs(capacity)
            logits = model._link_logits(context, graphs, state.node_states[:, :capacity])
            chances = jax.nn.sigmoid(logits) * graphs.is_node[:, later]
            lower = unlinked.adjacency.at[:, later, earlier].set(chances)
            return unlinked._replace(adjacency=lower + lower.swapaxes(1, 2))

        # Pairs grow as the square of the nodes, so score no more slots than this batch has used.
        capacities = [*(size for size in _LINK_CAPACITIES if size < full), full]
        needed = jnp.searchsorted(jnp.array(capacities), state.node_count.max())
        return nn.switch(needed, [functools.partial(link, size) for size in capacities], self)

    def _embed(self, context: Context, nodes: Float[Array, "batch steps 2"]) -> Tokens:
        seen = grids.cell_weights(nodes, FINE_CELLS) @ context.features
        return self.embed(jnp.concatenate([seen, grids.position_code(to_pixels(nodes))], axis=-1))

    def _transform(
        self,
        context: Context,
        tokens: Tokens,
        caches: tuple[KeysValues | None, ...],
        position: Array | int,
    ) -> tuple[Tokens, tuple[KeysValues, ...]]:
        updated = []
        for block, cache in zip(self.blocks, caches, strict=True):
            tokens, cache = block(tokens, context.memory, cache, position)
            updated.append(cache)
        return self.norm(tokens), tuple(updated)

    def _link_logits(self, context: Context, graphs: TileGraphs, states: Tokens) -> Array:
        # The centrelines have a loss of their own, and a gather's gradient is a slow scatter.
        centrelines = jax.lax.stop_gradient(jax.nn.sigmoid(context.centreline_logits))
        return self.links(graphs, states, centrelines)
