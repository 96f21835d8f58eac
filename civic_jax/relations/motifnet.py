"""MotifNet without its object decoder: equations 1 and 4 to 6 of the paper.

The detector's labels stand for the decoded labels of equations 2 and 3. The features f_i and f_ij
are codes of position, so the model trains on scene graphs that come without photos.
"""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from civic_jax.relations.geometry import box_geometry, pair_geometry
from streetgraph.layers import flax_dense

UNKNOWN = "(unknown)"
BACKGROUND = "(none)"


@dataclasses.dataclass(frozen=True)
class MotifNetConfig:
    """`classes[0]` is `UNKNOWN` and `predicates[0]` is `BACKGROUND`."""

    classes: tuple[str, ...]
    predicates: tuple[str, ...]
    embedding_width: int = 100
    position_width: int = 128
    context_width: int = 128
    pair_width: int = 512
    dropout: float = 0.2


class Objects(NamedTuple):
    """Padded scenes. Real objects come first, sorted by centre x, with boxes scaled to [0, 1]."""

    classes: Int[Array, "batch objects"]
    boxes: Float[Array, "batch objects 4"]
    mask: Bool[Array, "batch objects"]


class PairCodes(NamedTuple):
    """All that equations 5 and 6 take. Adaptation never changes these, so it computes them once."""

    head: Float[Array, "*pairs context"]  # d_i
    tail: Float[Array, "*pairs context"]  # d_j
    union: Float[Array, "*pairs width"]  # f_ij
    classes: Int[Array, "*pairs 2"]  # o_i, o_j


class MotifNet(nn.Module):
    """Predicate logits for chosen pairs of objects. `dtype` is that of the wide products."""

    config: MotifNetConfig
    dtype: str = "float32"

    def setup(self) -> None:
        config = self.config
        classes, predicates = len(config.classes), len(config.predicates)
        self.w_1 = nn.Embed(classes, config.embedding_width)
        self.w_2 = nn.Embed(classes, config.embedding_width)
        self.position_code = nn.Dense(config.position_width)
        self.object_context = _BiLSTM(config.context_width, self.dtype)
        self.edge_context = _BiLSTM(config.context_width, self.dtype)
        self.union_code = _UnionCode(config.position_width, config.pair_width, self.dtype)
        # Biases of one keep the three-way product of equation 5 from starting at zero.
        self.w_h = flax_dense(config.pair_width, self.dtype, bias_init=nn.initializers.ones)
        self.w_t = flax_dense(config.pair_width, self.dtype, bias_init=nn.initializers.ones)
        self.w_r = flax_dense(
            predicates, self.dtype, use_bias=False, kernel_init=nn.initializers.zeros
        )
        self.pair_bias = self.param(
            "pair_bias", nn.initializers.zeros, (classes, classes, predicates)
        )
        self.drop = nn.Dropout(config.dropout)

    def __call__(
        self, objects: Objects, pairs: Int[Array, "batch pairs 2"], train: bool = False
    ) -> Float[Array, "batch pairs predicates"]:
        """`classify(encode(...))`, with W_h and W_t applied to each object, not to each pair."""
        d = self._contexts(objects, train)
        codes = self._pair_up(self.w_h(d), self.w_t(d), objects, pairs)
        return self._logits(codes.head * codes.tail * codes.union, codes.classes)

    def encode(
        self, objects: Objects, pairs: Int[Array, "batch pairs 2"], train: bool = False
    ) -> PairCodes:
        d = self._contexts(objects, train)
        return self._pair_up(d, d, objects, pairs)

    def _contexts(self, objects: Objects, train: bool) -> Float[Array, "batch objects context"]:
        """Equations 1 and 4: C = biLSTM([f_i; W_1 l_i]) and D = biLSTM([c_i; W_2 o_i])."""
        f = nn.relu(self.position_code(box_geometry(objects.boxes)))
        c = self.object_context(jnp.concatenate([f, self.w_1(objects.classes)], -1), objects.mask)
        c = self.drop(c, deterministic=not train)
        d = self.edge_context(jnp.concatenate([c, self.w_2(objects.classes)], -1), objects.mask)
        return self.drop(d, deterministic=not train)

    def _pair_up(self, heads: Array, tails: Array, objects: Objects, pairs: Array) -> PairCodes:
        scene = jnp.arange(len(pairs))[:, None]
        head, tail = (scene, pairs[..., 0]), (scene, pairs[..., 1])
        union = self.union_code(pair_geometry(objects.boxes[head], objects.boxes[tail]))
        return PairCodes(heads[head], tails[tail], union, objects.classes[scene[..., None], pairs])

    def represent(
        self, codes: PairCodes
    ) -> tuple[Float[Array, "*pairs width"], Float[Array, "*pairs width"]]:
        """Equation 5, g_ij = (W_h d_i) ∘ (W_t d_j) ∘ f_ij, and the same without f_ij."""
        context = self.w_h(codes.head) * self.w_t(codes.tail)
        return context * codes.union, context

    def classify(self, codes: PairCodes) -> Float[Array, "*pairs predicates"]:
        return self._logits(self.represent(codes)[0], codes.classes)

    def _logits(self, g: Array, classes: Array) -> Float[Array, "*pairs predicates"]:
        """Equation 6: W_r g_ij + w_(o_i, o_j)."""
        return self.w_r(g) + self.pair_bias[classes[..., 0], classes[..., 1]]


class _BiLSTM(nn.Module):
    """Both directions in one scan. `nn.Bidirectional` makes two, which start up more slowly."""

    width: int
    dtype: str

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "batch objects features"], mask: Bool[Array, "batch objects"]
    ) -> Float[Array, "batch objects context"]:
        recurrent = self.param(
            "recurrent", nn.initializers.normal(self.width**-0.5), (2, self.width, 4 * self.width)
        )
        driven = flax_dense(8 * self.width, self.dtype)(inputs.swapaxes(0, 1))
        forward, backward = jnp.split(driven, 2, -1)
        drives = jnp.stack([forward, backward[::-1]], 1)
        masks = jnp.stack([mask.T, mask.T[::-1]], 1)[..., None]

        def step(state: tuple[Array, Array], slot: tuple[Array, Array]) -> tuple[Any, Array]:
            (hidden, memory), (drive, real) = state, slot
            admit, keep, update, emit = jnp.split(drive + hidden @ recurrent, 4, -1)
            # Padding holds the state at zero, so the backward pass starts at the last real object.
            memory = real * (nn.sigmoid(keep) * memory + nn.sigmoid(admit) * nn.tanh(update))
            hidden = nn.sigmoid(emit) * nn.tanh(memory)
            return (hidden, memory), hidden

        zeros = jnp.zeros((2, len(inputs), self.width))
        _, outputs = jax.lax.scan(step, (zeros, zeros), (drives, masks))
        return jnp.concatenate([outputs[:, 0], outputs[::-1, 1]], -1).swapaxes(0, 1)


class _UnionCode(nn.Module):
    hidden_width: int
    width: int
    dtype: str

    @nn.compact
    def __call__(self, geometry: Float[Array, "*pairs features"]) -> Float[Array, "*pairs width"]:
        for _ in range(2):
            geometry = nn.relu(flax_dense(self.hidden_width, self.dtype)(geometry))
        return flax_dense(self.width, self.dtype)(geometry)
