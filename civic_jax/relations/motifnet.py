"""MotifNet: equations 1 to 6 of the paper.

The features f_i and f_ij are codes of position, so the model trains on scene graphs that come
without photos. With `regions`, VGG-16's features of each box and each union of two are added.
Without `decoder`, the detector's labels stand for the decoded labels of equations 2 and 3.
"""

import dataclasses
import operator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from civic_jax.backbones.regions import RegionConfig, Regions
from civic_jax.boxes import union
from civic_jax.relations.geometry import box_geometry, pair_geometry
from civic_jax.relations.recurrent import BiLSTM, ObjectDecoder
from civic_jax.vocabulary import canonical_class, canonical_predicate
from streetgraph.dropout import Dropout
from streetgraph.layers import flax_dense

UNKNOWN = "(unknown)"
BACKGROUND = "(none)"

Pairs = Int[Array, "batch pairs 2"]
Context = Float[Array, "batch objects context"]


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
    decoder: bool = False
    regions: RegionConfig | None = None

    def class_named(self, name: str) -> str:
        """A source's name for a class as the model knows it, or else as a civic graph would."""
        return name if name in self.classes else canonical_class(name)

    def predicate_named(self, wording: str) -> str:
        return wording if wording in self.predicates else canonical_predicate(wording)


class Objects(NamedTuple):
    """Padded scenes. Real objects come first, sorted by centre x, with boxes scaled to [0, 1]."""

    classes: Int[Array, "batch objects"]
    boxes: Float[Array, "batch objects 4"]
    mask: Bool[Array, "batch objects"]


class Pixels(NamedTuple):
    """VGG-16's maps, and the boxes of `Objects` as fractions of the photo."""

    maps: Float[Array, "batch side side channels"]
    boxes: Float[Array, "batch objects 4"]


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
        self.object_context = BiLSTM(config.context_width, self.dtype)
        self.edge_context = BiLSTM(config.context_width, self.dtype)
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
        self.drop = Dropout(config.dropout)
        if config.decoder:
            self.decoder = ObjectDecoder(classes, config.context_width, self.dtype)
        if config.regions:
            self.regions = Regions(config.regions, self.dtype)
            self.region_norm = nn.RMSNorm()
            self.union_look = flax_dense(config.pair_width, self.dtype)

    def __call__(
        self, objects: Objects, pairs: Pairs, pixels: Pixels | None = None, train: bool = False
    ) -> Float[Array, "batch pairs predicates"]:
        """The predicates' logits, with the labels as they are given."""
        pixels = self._reduce(pixels)
        return self._relate(
            self._object_context(objects, pixels, train), objects, pairs, pixels, train
        )

    def decode(
        self,
        objects: Objects,
        pairs: Pairs,
        pixels: Pixels | None = None,
        teacher: tuple[Array, Array] | None = None,
        train: bool = False,
    ) -> tuple[Float[Array, "batch pairs predicates"], Float[Array, "batch objects classes"]]:
        """The predicates' logits with the labels of equations 2 and 3, and those labels' logits.

        In training, `teacher` has the labels to feed the decoder, and those to feed equation 4.
        """
        pixels = self._reduce(pixels)
        c = self._object_context(objects, pixels, train)
        labels = self.decoder(c, teacher and teacher[0])
        decoded = objects._replace(classes=teacher[1] if teacher else labels.argmax(-1))
        return self._relate(c, decoded, pairs, pixels, train), labels

    def encode(self, objects: Objects, pairs: Pairs, pixels: Pixels | None = None) -> PairCodes:
        pixels = self._reduce(pixels)
        d = self._edge_context(self._object_context(objects, pixels, False), objects, False)
        return self._pair_up(d, d, objects, pairs, pixels, False)

    def _reduce(self, pixels: Pixels | None) -> Pixels | None:
        return pixels and pixels._replace(maps=self.regions.reduce(pixels.maps))

    def _see(self, maps: Array, boxes: Array, train: bool) -> Array:
        return self.drop(self.region_norm(self.regions(maps, boxes)), train)

    def _object_context(self, objects: Objects, pixels: Pixels | None, train: bool) -> Context:
        """Equation 1: C = biLSTM([f_i; W_1 l_i])."""
        f = [nn.relu(self.position_code(box_geometry(objects.boxes)))]
        f += [self._see(*pixels, train)] if pixels else []
        c = self.object_context(jnp.concatenate([*f, self.w_1(objects.classes)], -1), objects.mask)
        return self.drop(c, train)

    def _edge_context(self, c: Context, objects: Objects, train: bool) -> Context:
        """Equation 4: D = biLSTM([c_i; W_2 o_i])."""
        d = self.edge_context(jnp.concatenate([c, self.w_2(objects.classes)], -1), objects.mask)
        return self.drop(d, train)

    def _relate(
        self, c: Context, objects: Objects, pairs: Pairs, pixels: Pixels | None, train: bool
    ) -> Float[Array, "batch pairs predicates"]:
        """`classify(encode(...))`, with W_h and W_t applied to each object, not to each pair."""
        d = self._edge_context(c, objects, train)
        codes = self._pair_up(self.w_h(d), self.w_t(d), objects, pairs, pixels, train)
        return self._logits(codes.head * codes.tail * codes.union, codes.classes)

    def _pair_up(
        self,
        heads: Array,
        tails: Array,
        objects: Objects,
        pairs: Pairs,
        pixels: Pixels | None,
        train: bool,
    ) -> PairCodes:
        head, tail = pairs[..., 0], pairs[..., 1]
        f = self.union_code(pair_geometry(_pick(objects.boxes, head), _pick(objects.boxes, tail)))
        if pixels:
            both = union(_pick(pixels.boxes, head), _pick(pixels.boxes, tail))
            f += self.union_look(self._see(pixels.maps, both, train))
        return PairCodes(_pick(heads, head), _pick(tails, tail), f, _pick(objects.classes, pairs))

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


def _pick(values: Array, objects: Array) -> Array:
    """Each scene's own `objects`. Indexing across scenes would send them all to every device."""
    return jax.vmap(operator.getitem)(values, objects)


class _UnionCode(nn.Module):
    hidden_width: int
    width: int
    dtype: str

    @nn.compact
    def __call__(self, geometry: Float[Array, "*pairs features"]) -> Float[Array, "*pairs width"]:
        for _ in range(2):
            geometry = nn.relu(flax_dense(self.hidden_width, self.dtype)(geometry))
        return flax_dense(self.width, self.dtype)(geometry)
