"""Beam search and sampling, which appendix A.2 leaves as future work.

Each wraps a node-by-node model and is itself a `TileModel`, so the shared loop decodes it. A tile's
candidates lie side by side along the batch axis.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.base import Images, TileModel
from ggt_jax.models.paper.sequences import has_ended
from ggt_jax.models.paper.sequential import SequenceModel, State
from ggt_jax.tiles.noise import blur
from ggt_jax.tiles.rendering import render

# Drawings are compared blurred, so that a road a little out of place beats a missing one.
_FIT_BLUR_PIXELS = 3.0


class Context(NamedTuple):
    images: Images
    of_model: Any


class Candidates(NamedTuple):
    """`scores` are log-probabilities of the links so far; -inf marks a place not in use."""

    state: State
    scores: Float[Array, "batch width"]


class Search(TileModel):
    """Keeps `width` candidates. The result is the best scored or, `by_fit`, the best drawn."""

    model: SequenceModel
    width: int = 1
    by_fit: bool = False

    @staticmethod
    def wrap(variables: Mapping[str, Any]) -> dict[str, Any]:
        """A search's variables, from its model's."""
        return {collection: {"model": arrays} for collection, arrays in variables.items()}

    @property
    def decoding_steps(self) -> int:
        return self.model.decoding_steps

    def start(self, images: Images) -> tuple[Context, Candidates]:
        context, state = jax.tree.map(
            lambda array: array.repeat(self.width, axis=0), self.model.start(images)
        )
        return Context(images, context), Candidates(state, jnp.zeros((len(images), self.width)))

    def finish(self, context: Context, state: Candidates) -> TileGraphs:
        graphs, scores = self.model.finish(context.of_model, state.state), state.scores
        if self.by_fit:
            scores = jnp.where(scores > -jnp.inf, -_misfit(graphs, context.images), -jnp.inf)
        return graphs.take(self.width * jnp.arange(len(scores)) + scores.argmax(axis=1))


class BeamSearch(Search):
    """Branches on each row's links. Positions are regressed, so they offer no choice."""

    def start(self, images: Images) -> tuple[Context, Candidates]:
        context, (state, scores) = super().start(images)
        return context, Candidates(state, scores.at[:, 1:].set(-jnp.inf))

    def step(
        self, context: Context, state: Candidates, position: Array
    ) -> tuple[Candidates, Bool[Array, " batch"]]:
        rows, batch = state.state.rows, len(state.scores)
        link_state, positions, memory = self.model.predict_next(
            context.of_model, state.state, position
        )
        patterns = np.array([*itertools.product((0, 1), repeat=self.config.frontier)], np.float32)
        logits = self.model.link_logits(
            link_state[:, None].repeat(len(patterns), axis=1), jnp.tile(patterns, (len(rows), 1, 1))
        )
        is_open = (jnp.arange(patterns.shape[1]) < position) & ~has_ended(rows, position)[:, None]
        costs = jnp.where(
            is_open[:, None],
            optax.sigmoid_binary_cross_entropy(logits, patterns),
            np.where(patterns, np.inf, 0),
        )
        extended = state.scores.reshape(-1, 1) - costs.sum(axis=-1)
        scores, chosen = jax.lax.top_k(extended.reshape(batch, -1), self.width)
        parents = (self.width * jnp.arange(batch)[:, None] + chosen // len(patterns)).ravel()
        links = jnp.asarray(patterns)[chosen.ravel() % len(patterns)]
        rows = rows[parents].at[:, position].set(jnp.concatenate([links, positions[parents]], -1))
        memory = jax.tree.map(lambda array: array[parents], memory)
        return Candidates(State(rows, memory), scores), _all_ended(rows, position, batch)


class Sampling(Search):
    """Draws each link at a `temperature`, and moves each node by Gaussian `jitter`."""

    temperature: float = 1.0
    jitter: float = 0.0
    seed: int = 0

    def step(
        self, context: Context, state: Candidates, position: Array
    ) -> tuple[Candidates, Bool[Array, " batch"]]:
        link_key, node_key = jax.random.split(
            jax.random.fold_in(jax.random.key(self.seed), position)
        )
        count = state.scores.size
        noise = self.temperature * jax.random.logistic(link_key, (count, self.config.frontier))
        (rows, memory), _ = self.model.step(context.of_model, state.state, position, noise)
        moved = rows[:, position, -2:] + self.jitter * jax.random.normal(node_key, (count, 2))
        rows = rows.at[:, position, -2:].set(moved.clip(-1, 1))
        done = _all_ended(rows, position, len(state.scores))
        return Candidates(State(rows, memory), state.scores), done


def _all_ended(rows: Array, position: Array, batch: int) -> Bool[Array, " batch"]:
    return has_ended(rows, position + 1).reshape(batch, -1).all(axis=1)


def _misfit(candidates: TileGraphs, images: Images) -> Float[Array, "batch width"]:
    """How far each candidate's drawing is from the input image."""
    drawings = jax.vmap(render)(candidates).reshape(len(images), -1, *images.shape[1:])
    return jnp.square(blur(drawings - images[:, None], _FIT_BLUR_PIXELS)).sum(axis=(-2, -1))
