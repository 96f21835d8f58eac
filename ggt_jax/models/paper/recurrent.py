"""The recurrent baselines of appendix A.2: a GRU, and GraphRNN with a coordinate head."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.models.base import Images
from ggt_jax.models.paper.encoder import CnnEncoder
from ggt_jax.models.paper.sequences import Rows
from ggt_jax.models.paper.sequential import (
    Head,
    Links,
    Prediction,
    SequenceConfig,
    SequenceModel,
    decoder_inputs,
)
from streetgraph.layers import Dense

GruStates = Float[Array, "batch layers width"]


@dataclasses.dataclass(frozen=True)
class RnnConfig(SequenceConfig):
    layers: int = 1


@dataclasses.dataclass(frozen=True)
class GraphRnnConfig(RnnConfig):
    """`edge_width` is also the size of the node representation that starts the edge-level GRU."""

    layers: int = 4
    edge_width: int = 16
    edge_layers: int = 4


class Gru(nn.Module):
    """Stacked GRUs. Flax's cell takes six products a step; this takes one, and one a layer."""

    dtype: str

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "batch steps inputs"], states: GruStates
    ) -> tuple[Float[Array, "batch steps width"], GruStates]:
        last_states = []
        for layer, state in enumerate(jnp.unstack(states, axis=1)):
            gates = 3 * state.shape[-1]
            from_state = Dense(gates, self.dtype, name=f"state_{layer}")
            from_inputs = Dense(gates, self.dtype, name=f"inputs_{layer}")(inputs)
            outputs = []
            for from_input in jnp.unstack(from_inputs, axis=1):
                new, old = jnp.split(from_input, 3, -1), jnp.split(from_state(state), 3, -1)
                reset, keep = nn.sigmoid(new[0] + old[0]), nn.sigmoid(new[1] + old[1])
                state = keep * state + (1 - keep) * jnp.tanh(new[2] + reset * old[2])
                outputs.append(state)
            inputs = jnp.stack(outputs, axis=1)
            last_states.append(state)
        return inputs, jnp.stack(last_states, axis=1)


class Rnn(SequenceModel):
    """A node-level GRU over [a_t-1, x_t-1, c], then equation 2's heads."""

    @property
    def link_state_width(self) -> int:
        return self.config.frontier

    def setup(self) -> None:
        config = self.config
        self.encoder = CnnEncoder(self.config.dtype)
        self.node_gru = Gru(config.dtype)
        self.link_head = Head(config.head_hidden, self.link_state_width, config.dtype)
        self.position_head = Head(config.head_hidden, 2, config.dtype)

    def encode(self, images: Images, training: bool) -> Array:
        return self.encoder(images, training)

    def empty_memory(self, batch: int) -> GruStates:
        return jnp.zeros((batch, self.config.layers, self.config.width))

    def predict(
        self, context: Array, rows: Rows, steps: Array, memory: Any = None, layout: None = None
    ) -> Prediction:
        states = self.empty_memory(len(rows)) if memory is None else memory
        hidden, states = self.node_gru(decoder_inputs(rows, steps, context[:, None]), states)
        return Prediction(self.link_head(hidden), jnp.tanh(self.position_head(hidden)), states)


class GraphRnn(Rnn):
    """The link head starts an edge-level GRU, which writes a row's links one after another."""

    @property
    def link_state_width(self) -> int:
        return self.config.edge_width

    def setup(self) -> None:
        super().setup()
        self.edge_gru = Gru(self.config.dtype)
        self.edge_head = Head(self.config.edge_width, 1, self.config.dtype)

    def link_logits(self, link_state: Array, links: Links) -> Links:
        config = self.config
        first_layer = link_state.reshape(-1, 1, config.edge_width)
        states = jnp.pad(first_layer, ((0, 0), (0, config.edge_layers - 1), (0, 0)))
        chain = links.reshape(-1, config.frontier, 1)
        previous = jnp.pad(chain[:, :-1], ((0, 0), (1, 0), (0, 0)), constant_values=1)
        return self.edge_head(self.edge_gru(previous, states)[0]).reshape(links.shape)
