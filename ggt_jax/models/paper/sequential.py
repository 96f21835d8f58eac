"""What the paper's node-by-node models share: inputs, heads, teacher forcing and greedy steps."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import LINK_THRESHOLD, TileGraphs
from ggt_jax.models.base import Images, Losses, ModelConfig, TileModel
from ggt_jax.models.paper.encoder import FEATURES
from ggt_jax.models.paper.loss import reconstruction_loss
from ggt_jax.models.paper.sequences import END_TOKENS, Rows, has_ended, to_graphs, to_rows
from ggt_jax.tiles.ordering import canonical_order
from streetgraph.layers import Dense

Links = Float[Array, "*batch frontier"]


@dataclasses.dataclass(frozen=True)
class SequenceConfig(ModelConfig):
    """The paper's d, M and λ are `width`, `frontier` and `link_share`."""

    width: int = 256
    head_hidden: int = 128
    frontier: int = 4
    link_share: float = 0.5


class State(NamedTuple):
    """The rows generated so far, with links as probabilities, and what the decoder remembers."""

    rows: Rows
    memory: Any


class Prediction(NamedTuple):
    """A decoder's output for some steps. `link_logits` turns `link_state` into ã_t."""

    link_state: Array
    positions: Array
    memory: Any


class Head(nn.Module):
    """One of equation 2's two MLPs, before its σ or tanh."""

    hidden: int
    outputs: int
    dtype: str

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        hidden = nn.relu(Dense(self.hidden, self.dtype, name="hidden")(inputs))
        return Dense(self.outputs, self.dtype, init_scale=0.3, name="output")(hidden)


def decoder_inputs(rows: Rows, steps: Array, conditioning: Array) -> Array:
    """[a_t-1, x_t-1, c_t]. The row is 6 inputs of 906, and is scaled to weigh as much as c_t."""
    previous = jnp.pad(rows, ((0, 0), (1, 0), (0, 0)))[:, steps]
    conditioning = jnp.broadcast_to(conditioning, (*previous.shape[:2], FEATURES))
    row_scale = (FEATURES / previous.shape[-1]) ** 0.5
    return jnp.concatenate([row_scale * previous, conditioning], axis=-1)


class SequenceModel(TileModel):
    """A model that writes one row at each step. Subclasses give the first three methods."""

    def encode(self, images: Images, training: bool) -> Any:
        """What every step reads from the images."""
        raise NotImplementedError

    def empty_memory(self, batch: int) -> Any:
        raise NotImplementedError

    def predict(
        self, context: Any, rows: Rows, steps: Array, memory: Any = None, layout: Any = None
    ) -> Prediction:
        """The consecutive `steps`: all of them if there is no `memory`. Step t reads rows < t."""
        raise NotImplementedError

    def link_logits(self, link_state: Array, links: Links) -> Links:
        """A row's link logits. Each may depend on the `links` before it in that row."""
        return link_state

    @property
    def decoding_steps(self) -> int:
        return self.config.max_nodes  # A graph this large needs no end tokens to stop it.

    @property
    def sequence_length(self) -> int:
        return self.config.max_nodes + END_TOKENS

    def __call__(
        self, images: Images, rows: Rows, training: bool = False, layout: Any = None
    ) -> tuple[Array, Array]:
        """Teacher forcing: every step's (link logits, position), given the `rows` before it."""
        steps = jnp.arange(self.sequence_length)
        predicted = self.predict(self.encode(images, training), rows, steps, None, layout)
        return self.link_logits(predicted.link_state, rows[..., :-2]), predicted.positions

    def loss(
        self, images: Images, graphs: TileGraphs, key: Array, training: bool, layout: Any = None
    ) -> Losses:
        """Equation 5 over the batch's real steps: the nodes and the end tokens."""
        config = self.config
        ordered = jax.vmap(canonical_order)(graphs).with_capacity(config.max_nodes)
        rows = to_rows(ordered, config.frontier)
        is_real = (jnp.arange(rows.shape[1]) < graphs.node_count[:, None] + END_TOKENS)[..., None]
        predicted, true = self(images, rows, training, layout), (rows[..., :-2], rows[..., -2:])
        return reconstruction_loss(predicted, true, (is_real, is_real), config.link_share)

    def start(self, images: Images) -> tuple[Any, State]:
        rows = jnp.zeros((len(images), self.sequence_length, self.config.frontier + 2))
        return self.encode(images, training=False), State(rows, self.empty_memory(len(images)))

    def predict_next(self, context: Any, state: State, position: Array) -> Prediction:
        """Step `position` alone, without its axis of steps."""
        fed = state.rows.at[..., :-2].set(state.rows[..., :-2] > LINK_THRESHOLD)
        link_state, positions, memory = self.predict(context, fed, position[None], state.memory)
        return Prediction(link_state[:, 0], positions[:, 0], memory)

    def step(
        self, context: Any, state: State, position: Array, link_noise: ArrayLike = 0.0
    ) -> tuple[State, Bool[Array, " batch"]]:
        """Greedy, unless logistic `link_noise` turns the threshold into a draw."""
        link_state, positions, memory = self.predict_next(context, state, position)
        frontier = self.config.frontier
        links = jnp.zeros((len(positions), frontier))
        for _ in range(frontier):  # Each round settles one more of the links that form a chain.
            logits = self.link_logits(link_state, jnp.float32(links > LINK_THRESHOLD))
            links = jax.nn.sigmoid(logits + link_noise) * (jnp.arange(frontier) < position)
        rows = state.rows.at[:, position].set(jnp.concatenate([links, positions], axis=-1))
        return State(rows, memory), has_ended(rows, position + 1)

    def finish(self, context: Any, state: State) -> TileGraphs:
        return to_graphs(state.rows[:, : self.decoding_steps])
