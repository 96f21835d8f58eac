"""OP_cv: the object pairs of unlabelled civic photos that adaptation learns from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet, Objects, PairCodes
from civic_jax.relations.padding import ALL_PAIRS, pad_scene, stack
from civic_jax.relations.scene import Scene
from streetgraph.errors import UserError

_BATCH_SIZE = 16


class CivicPairs(NamedTuple):
    """Detected pairs whose classes have a triple in the relation set."""

    codes: PairCodes
    seen: Bool[Array, " pairs"]
    in_relation_set: Bool[Array, "pairs predicates"]


def civic_pairs(model: RelationModel, scenes: Sequence[Scene]) -> CivicPairs:
    """Runs the frozen layers once over every scene."""
    possible = model.counts() > 0
    pairs = np.broadcast_to(ALL_PAIRS, (_BATCH_SIZE, *ALL_PAIRS.shape))

    @jax.jit
    def encode(params: Any, objects: Objects) -> tuple[Any, Array]:
        real = objects.mask[:, ALL_PAIRS].all(-1) & (ALL_PAIRS[:, 0] != ALL_PAIRS[:, 1])
        variables = {"params": params}
        return model.network.apply(
            variables, objects, jnp.asarray(pairs), method=MotifNet.encode
        ), real

    # Each batch is cut down at once: most of a scene's 256 slots hold no pair.
    padded = [pad_scene(model.config, scene)[0] for scene in scenes]
    padded += [jax.tree.map(np.zeros_like, one) for one in padded[:1]] * (
        -len(padded) % _BATCH_SIZE
    )
    parts = []
    for start in range(0, len(padded), _BATCH_SIZE):
        codes, real = jax.device_get(
            encode(model.params, stack(padded[start : start + _BATCH_SIZE]))
        )
        keep = real & possible.any(-1)[codes.classes[..., 0], codes.classes[..., 1]]
        parts.append([array[keep] for array in codes])
    if not any(len(part[0]) for part in parts):
        raise UserError("no photo shows two objects of the relation set: give photos of issues")
    codes = PairCodes(*map(np.concatenate, zip(*parts, strict=True)))
    ends: Any = tuple(codes.classes.T)
    return CivicPairs(codes, model.seen[ends], possible[ends])
