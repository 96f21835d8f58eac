"""The self-attentive decoder (section 2.1) and the loss (equation 5)."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import LINK_THRESHOLD, Decoded, TileGraphs
from ggt_jax.models import attention
from ggt_jax.models.attention import KeysValues, Tokens
from ggt_jax.models.base import Images, Losses, ModelConfig, TileModel
from ggt_jax.models.paper.encoder import FEATURES, CnnEncoder, ContextAttention
from ggt_jax.models.paper.packing import Layout, pack, pair_up, unpack
from ggt_jax.models.paper.sequences import END_TOKENS, Rows, to_graphs, to_rows
from ggt_jax.tiles.ordering import canonical_order
from streetgraph.layers import Dense


@dataclasses.dataclass(frozen=True)
class GgtConfig(ModelConfig):
    """The paper's sizes. Its d, L, M and λ are `width`, `blocks`, `frontier`, `link_share`."""

    width: int = 256
    blocks: int = 12
    heads: int = 8
    feed_forward: int = 2048
    context_hidden: int = 1800
    head_hidden: int = 128
    frontier: int = 4
    link_share: float = 0.5


class Context(NamedTuple):
    features: Float[Array, "batch 900"]
    image_part: Float[Array, "batch hidden"]


class State(NamedTuple):
    """The rows generated so far, with links as probabilities, and each block's cache."""

    rows: Rows
    caches: tuple[KeysValues, ...]


def sinusoids(steps: int, width: int) -> np.ndarray:
    """The positional encoding p_t."""
    angles = np.arange(steps)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return waves.reshape(steps, -1)[:, :width].astype(np.float32)


class DecoderBlock(nn.Module):
    """Equation 1."""

    config: GgtConfig

    @nn.compact
    def __call__(
        self, hidden: Tokens, cache: KeysValues | None, position: Array | int, visible: Array | None
    ) -> tuple[Tokens, KeysValues]:
        config = self.config
        scale = (2 * config.blocks) ** -0.5
        attend = attention.CausalSelfAttention(config.heads, config.dtype, scale, name="attention")
        feed = attention.FeedForward(config.feed_forward, config.dtype, scale, name="feed_forward")
        update, cache = attend(hidden, cache, position, visible)
        hidden = nn.LayerNorm(name="attention_norm")(hidden + update)
        return nn.LayerNorm(name="feed_forward_norm")(hidden + feed(hidden)), cache


class Head(nn.Module):
    """One of equation 2's two MLPs, before its σ or tanh."""

    config: GgtConfig
    outputs: int

    @nn.compact
    def __call__(self, hidden: Tokens) -> Array:
        hidden = nn.relu(Dense(self.config.head_hidden, self.config.dtype, name="hidden")(hidden))
        return Dense(self.outputs, self.config.dtype, init_scale=0.3, name="output")(hidden)


class Ggt(TileModel):
    config: GgtConfig

    def setup(self) -> None:
        config = self.config
        self.encoder = CnnEncoder()
        self.context_attention = ContextAttention(config.context_hidden, config.dtype)
        self.embed = Dense(config.width, config.dtype)
        self.blocks = [DecoderBlock(config) for _ in range(config.blocks)]
        self.link_head = Head(config, config.frontier)
        self.position_head = Head(config, 2)

    @property
    def decoding_steps(self) -> int:
        return self.config.max_nodes  # A graph this large needs no end tokens to stop it.

    @property
    def sequence_length(self) -> int:
        return self.config.max_nodes + END_TOKENS

    def __call__(
        self, images: Images, rows: Rows, training: bool = False, layout: Layout | None = None
    ) -> tuple[Array, Array]:
        """Teacher forcing: every step's (link logits, position), given the `rows` before it."""
        steps = jnp.arange(self.sequence_length)
        caches = (None,) * len(self.blocks)
        return self._predict(self._encode(images, training), rows, steps, caches, layout)[:2]

    @nn.nowrap
    def arrange(self, graphs: TileGraphs) -> tuple[TileGraphs, Any]:
        lengths = graphs.node_count + END_TOKENS
        packed = pair_up(lengths, self.sequence_length, jax.device_count())
        return (graphs, None) if packed is None else (graphs.take(packed[0]), packed[1])

    def loss(
        self,
        images: Images,
        graphs: TileGraphs,
        key: Array,
        training: bool,
        layout: Layout | None = None,
    ) -> Losses:
        """Equation 5, averaged over the batch's real steps: the nodes and the end tokens."""
        config = self.config
        ordered = jax.vmap(canonical_order)(graphs).with_capacity(config.max_nodes)
        rows = to_rows(ordered, config.frontier)
        link_logits, positions = self(images, rows, training, layout)
        is_real = (jnp.arange(rows.shape[1]) < graphs.node_count[:, None] + END_TOKENS)[..., None]
        links = optax.sigmoid_binary_cross_entropy(link_logits, rows[..., :-2]).mean(where=is_real)
        squared_error = jnp.square(positions - rows[..., -2:]).mean(where=is_real)
        total = config.link_share * links + (1 - config.link_share) * squared_error
        return total, {"links": links, "positions": squared_error}

    def start(self, images: Images) -> tuple[Context, State]:
        config, batch = self.config, len(images)
        cache = attention.empty_cache(batch, config.heads, self.decoding_steps, config.width)
        rows = jnp.zeros((batch, self.sequence_length, config.frontier + 2))
        return self._encode(images, training=False), State(rows, (cache,) * config.blocks)

    def step(
        self, context: Context, state: State, position: Array
    ) -> tuple[State, Bool[Array, " batch"]]:
        fed = state.rows.at[..., :-2].set(state.rows[..., :-2] > LINK_THRESHOLD)
        link_logits, positions, caches = self._predict(context, fed, position[None], state.caches)
        links = jax.nn.sigmoid(link_logits) * (jnp.arange(self.config.frontier) < position)
        rows = state.rows.at[:, position].set(jnp.concatenate([links, positions], axis=-1)[:, 0])
        return State(rows, caches), to_graphs(rows).node_count + END_TOKENS <= position + 1

    def finish(self, context: Context, state: State) -> Decoded:
        return Decoded(to_graphs(state.rows[:, : self.decoding_steps]))

    def _encode(self, images: Images, training: bool) -> Context:
        features = self.encoder(images, training)
        return Context(features, self.context_attention.read(features))

    def _predict(
        self,
        context: Context,
        rows: Rows,
        steps: Array,
        caches: tuple[KeysValues | None, ...],
        layout: Layout | None = None,
    ) -> tuple[Array, Array, tuple[KeysValues, ...]]:
        """Outputs for the consecutive `steps`. Step t reads only the rows before t."""
        is_before = jnp.arange(self.sequence_length) < steps[:, None]
        histories = (rows[:, None] * is_before[..., None]).reshape(len(rows), len(steps), -1)
        conditioning = self.context_attention(*context, histories)
        previous = jnp.pad(rows, ((0, 0), (1, 0), (0, 0)))[:, steps]
        # Unscaled, c_t is about 1/900 and the last row is 6 inputs of 906: p_t drowns both.
        row_scale = (FEATURES / previous.shape[-1]) ** 0.5
        inputs = jnp.concatenate([row_scale * previous, FEATURES * conditioning], axis=-1)
        encoding = jnp.asarray(sinusoids(self.sequence_length, inputs.shape[-1]))
        hidden = self.embed(inputs + encoding[steps])
        hidden, visible = (hidden, None) if layout is None else pack(hidden, layout)
        updated = []
        for block, cache in zip(self.blocks, caches, strict=True):
            hidden, cache = block(hidden, cache, steps[0], visible)
            updated.append(cache)
        hidden = hidden if layout is None else unpack(hidden, layout, len(steps))
        return self.link_head(hidden), jnp.tanh(self.position_head(hidden)), tuple(updated)
