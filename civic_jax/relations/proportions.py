"""Adaptation by proportions, which is ours: only the bias of unseen pairs moves.

The relation set counts each triple, and the photos count how often its two classes meet. The ratio
is how often such a pair is related, up to a factor that the seen pairs give, since the model knows
theirs. Iterative scaling then makes the model's mean prediction for each unseen pair match.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.special

from civic_jax.relations.civic_pairs import CivicPairs
from civic_jax.relations.labelled import SMOOTHING
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet
from streetgraph.errors import UserError


@dataclasses.dataclass(frozen=True)
class ProportionsConfig:
    """`most_related` caps the share of a class pair's instances that are taken to be related."""

    iterations: int = 20
    most_related: float = 0.95


def match_proportions(
    model: RelationModel, pairs: CivicPairs, config: ProportionsConfig
) -> RelationModel:
    """The model with a fitted bias for each unseen pair that the photos show."""
    if pairs.seen.all() or not pairs.seen.any():
        raise UserError("matching proportions needs both seen and unseen pairs: give more photos")
    classify: Any = jax.jit(model.network.apply, static_argnames="method")
    logits = np.asarray(classify({"params": model.params}, pairs.codes, method=MotifNet.classify))
    counts, classes = model.counts(), np.asarray(pairs.codes.classes)
    related = 1 - scipy.special.softmax(logits[pairs.seen], -1)[:, 0]
    factor = max(related.sum(), 1) / counts[tuple(np.unique(classes[pairs.seen], axis=0).T)].sum()
    bias = np.array(model.params["pair_bias"])
    for pair in map(tuple, np.unique(classes[~pairs.seen], axis=0)):
        own = logits[(classes == pair).all(-1)]
        rate = min(factor * counts[pair].sum() / len(own), config.most_related)
        wanted = (
            np.append(1 - rate, rate * counts[pair][1:] / counts[pair].sum()) + SMOOTHING * rate
        )
        shift = np.zeros_like(wanted)
        for _ in range(config.iterations):
            log_chances = scipy.special.log_softmax(own + shift, -1)
            shift += np.log(wanted * len(own)) - scipy.special.logsumexp(log_chances, 0)
        bias[pair] += shift
    return dataclasses.replace(model, params={**model.params, "pair_bias": bias})
