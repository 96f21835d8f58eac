"""The self-attentive decoder (section 2.1), with and without context attention."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ggt_jax.graphs import TileGraphs
from ggt_jax.models import attention
from ggt_jax.models.attention import KeysValues, Tokens
from ggt_jax.models.base import Images
from ggt_jax.models.paper.encoder import FEATURES, CnnEncoder, ContextAttention
from ggt_jax.models.paper.packing import Layout, pack, pair_up, unpack
from ggt_jax.models.paper.sequences import END_TOKENS, Rows
from ggt_jax.models.paper.sequential import (
    Head,
    Prediction,
    SequenceConfig,
    SequenceModel,
    decoder_inputs,
)
from streetgraph import mesh
from streetgraph.layers import Dense, add_and_norm


@dataclasses.dataclass(frozen=True)
class TransformerConfig(SequenceConfig):
    """The paper's sizes. Its L is `blocks`."""

    blocks: int = 12
    heads: int = 8
    feed_forward: int = 2048


@dataclasses.dataclass(frozen=True)
class GgtConfig(TransformerConfig):
    context_hidden: int = 1800


def sinusoids(steps: int, width: int) -> np.ndarray:
    """The positional encoding p_t."""
    angles = np.arange(steps)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return waves.reshape(steps, -1)[:, :width].astype(np.float32)


class DecoderBlock(nn.Module):
    """Equation 1."""

    config: TransformerConfig

    @nn.compact
    def __call__(
        self, hidden: Tokens, cache: KeysValues | None, position: Array | int, visible: Array | None
    ) -> tuple[Tokens, KeysValues]:
        config = self.config
        scale = (2 * config.blocks) ** -0.5
        attend = attention.CausalSelfAttention(config.heads, config.dtype, scale, name="attention")
        feed = attention.FeedForward(config.feed_forward, config.dtype, scale, name="feed_forward")
        update, cache = attend(hidden, cache, position, visible)
        hidden = add_and_norm(hidden, update, config.dtype, "attention_norm")
        return add_and_norm(hidden, feed(hidden), config.dtype, "feed_forward_norm"), cache


class GgtWithoutContextAttention(SequenceModel):
    """The ablation: c_t = c at every step."""

    def setup(self) -> None:
        config = self.config
        self.encoder = CnnEncoder(self.config.dtype)
        self.embed = Dense(config.width, config.dtype, rounded=True)
        self.blocks = [DecoderBlock(config) for _ in range(config.blocks)]
        self.link_head = Head(config.head_hidden, config.frontier, config.dtype)
        self.position_head = Head(config.head_hidden, 2, config.dtype)

    @nn.nowrap
    def arrange(self, graphs: TileGraphs) -> tuple[TileGraphs, Any]:
        if not mesh.on_cpu():  # A rare batch that does not pack would compile a second program.
            return graphs, None
        lengths = graphs.node_count + END_TOKENS
        packed = pair_up(lengths, self.sequence_length, jax.device_count())
        return (graphs, None) if packed is None else (graphs.take(packed[0]), packed[1])

    def encode(self, images: Images, training: bool) -> Any:
        return self.encoder(images, training)

    def condition(self, context: Any, rows: Rows, steps: Array) -> Array:
        """c_t for each of `steps`."""
        return context[:, None]

    def empty_memory(self, batch: int) -> tuple[KeysValues, ...]:
        config = self.config
        shape = batch, config.heads, self.decoding_steps, config.width
        cache = attention.empty_cache(*shape, config.dtype)
        return (cache,) * config.blocks

    def predict(
        self,
        context: Any,
        rows: Rows,
        steps: Array,
        memory: tuple[KeysValues, ...] | None = None,
        layout: Layout | None = None,
    ) -> Prediction:
        inputs = decoder_inputs(rows, steps, self.condition(context, rows, steps))
        encoding = jnp.asarray(sinusoids(self.sequence_length, inputs.shape[-1]))
        hidden = jnp.float32(self.embed(inputs + encoding[steps]))
        hidden, visible = (hidden, None) if layout is None else pack(hidden, layout)
        caches = []
        for index, block in enumerate(self.blocks):
            hidden, cache = block(hidden, memory[index] if memory else None, steps[0], visible)
            caches.append(cache)
        hidden = hidden if layout is None else unpack(hidden, layout, len(steps))
        positions = jnp.tanh(self.position_head(hidden))
        return Prediction(self.link_head(hidden), positions, tuple(caches))


class Ggt(GgtWithoutContextAttention):
    """The full model: c_t comes from equation 3."""

    def setup(self) -> None:
        super().setup()
        self.context_attention = ContextAttention(self.config.context_hidden, self.config.dtype)

    def encode(self, images: Images, training: bool) -> tuple[Array, Array]:
        features = self.encoder(images, training)
        return features, self.context_attention.read(features)

    def condition(self, context: tuple[Array, Array], rows: Rows, steps: Array) -> Array:
        is_before = jnp.arange(self.sequence_length) < steps[:, None]
        histories = (rows[:, None] * is_before[..., None]).reshape(len(rows), len(steps), -1)
        # The softmax leaves c_t at about c / 900, which p_t would drown.
        return FEATURES * self.context_attention(*context, histories)
