"""OP_cv: the object pairs of unlabelled civic photos that adaptation learns from."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool

from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet, Objects, PairCodes, Pixels
from civic_jax.relations.padding import ALL_PAIRS, pad_scene
from civic_jax.relations.pixels import pixels_of
from civic_jax.relations.scene import Scene
from streetgraph.batching import stack
from streetgraph.errors import UserError


class CivicPairs(NamedTuple):
    """Detected pairs whose classes have a triple in the relation set."""

    codes: PairCodes
    seen: Bool[Array, " pairs"]
    in_relation_set: Bool[Array, "pairs predicates"]


def civic_pairs(model: RelationModel, scenes: Sequence[Scene]) -> CivicPairs:
    """Runs the frozen layers once over every scene."""
    counts = model.counts()
    related = counts.sum(-1) > 0
    variables = jax.device_put({"params": model.params})
    parts = []
    for scene in scenes:
        objects, order = pad_scene(model.config, scene)
        pixels = pixels_of(model.config, [scene], [order])
        inputs = stack([objects]), pixels and pixels[[0]]
        codes = jax.device_get(_encode(model.network, variables, *inputs))
        is_real = (ALL_PAIRS.max(1) < len(order)) & (ALL_PAIRS[:, 0] != ALL_PAIRS[:, 1])
        keep = is_real & related[codes.classes[..., 0], codes.classes[..., 1]]
        parts.append(PairCodes(*(array[keep] for array in codes)))
    if not any(len(part.head) for part in parts):
        raise UserError("no photo shows two objects of the relation set: give photos of issues")
    codes = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    ends: Any = tuple(codes.classes.T)
    return CivicPairs(codes, model.seen[ends], counts[ends] > 0)


@functools.partial(jax.jit, static_argnums=0)
def _encode(network: MotifNet, variables: Any, objects: Objects, pixels: Pixels | None) -> Any:
    return network.apply(variables, objects, ALL_PAIRS[None], pixels, method=MotifNet.encode)
