"""What the heads and the text queries see of each class, before calibration."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civic_jax.backbones.features import Features
from civic_jax.backbones.owlvit import query_logits
from civic_jax.backbones.transformer import Params
from civic_jax.detector.decoding import ScoredBoxes, hottest_region, hull, suppress
from civic_jax.detector.heads import Heads, HeadsConfig, Proposals
from civic_jax.detector.queries import SURFACES

_MOST_ISSUE_BOXES = 8
_MOST_CONTEXT_BOXES = 3


class Evidence(NamedTuple):
    """A logit that the class is in the photo, and its boxes with uncalibrated scores."""

    logit: float
    boxes: ScoredBoxes


@functools.partial(jax.jit, static_argnums=0)
def _propose(config: HeadsConfig, params: Params, features: Features) -> Proposals:
    batch = jax.tree.map(lambda array: array[None], features)
    return jax.tree.map(lambda array: array[0], Heads(config).apply({"params": params}, batch))


def head_evidence(config: HeadsConfig, params: Params, features: Features) -> dict[str, Evidence]:
    """For each class of one set of heads."""
    proposals = jax.device_get(_propose(config, params, features))
    evidence = {}
    for name, logit, boxes, scores, heat in zip(config.classes, *proposals, strict=True):
        kept = (
            [] if name in config.unboxed else suppress(boxes, scores, _MOST_ISSUE_BOXES, vote=True)
        )
        evidence[name] = Evidence(float(logit), kept or hottest_region(heat))
    return evidence


@jax.jit
def _best_logits(classifiers: Array, queries: Mapping[str, Array]) -> dict[str, Array]:
    logits = query_logits(classifiers.astype(jnp.float32), jnp.concatenate(list(queries.values())))
    ends = np.cumsum([len(embeddings) for embeddings in queries.values()])
    parts = jnp.split(logits, ends[:-1], axis=-1)
    return {name: part.max(-1) for name, part in zip(queries, parts, strict=True)}


def text_evidence(
    queries: Mapping[str, Float[Array | np.ndarray, "words embedding"]],
    classifiers: Float[Array, "objects embedding+1"],
    boxes: Float[Array, "objects 4"],
) -> dict[str, Evidence]:
    """For each class with text queries. A box counts for the best of the class's wordings."""
    places = np.asarray(boxes, np.float32)
    evidence = {}
    for name, logits in jax.device_get(_best_logits(classifiers, dict(queries))).items():
        scores = np.exp(logits)
        if name in SURFACES:
            kept = hull(places, scores)
        else:
            kept = suppress(places, scores, _MOST_CONTEXT_BOXES, vote=False)
        evidence[name] = Evidence(float(logits.max()), kept)
    return evidence
