"""Predicate fine-tuning (equation 10): only W_r and the pair bias learn."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from civic_jax.relations.civic_pairs import CivicPairs
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet
from streetgraph.training.task import Objective, Task


@dataclasses.dataclass(frozen=True)
class FinetuningConfig:
    """`any_predicate` swaps equation 10 for `any_predicate_loss`."""

    epochs: int = 6
    learning_rate: float = 1e-4
    any_predicate: bool = False


def every_predicate_loss(
    logits: Float[Array, "pairs predicates"], in_relation_set: Bool[Array, "pairs predicates"]
) -> Float[Array, " pairs"]:
    """Equation 10: -Σ l log P(p | B, O), with l = 1 for the predicates in R_CG."""
    return -jnp.sum(jax.nn.log_softmax(logits), -1, where=in_relation_set)


def any_predicate_loss(
    logits: Float[Array, "pairs predicates"], in_relation_set: Bool[Array, "pairs predicates"]
) -> Float[Array, " pairs"]:
    """-log Σ l P(p | B, O).

    Equation 10 is least when a pair's predicates are equally likely whatever the boxes. This asks
    only that one of them holds, and leaves the choice to the boxes.
    """
    return -jax.nn.logsumexp(jax.nn.log_softmax(logits), -1, where=in_relation_set)


def finetuning_task(model: RelationModel, pairs: CivicPairs, config: FinetuningConfig) -> Task:
    """Raises the probability of the relation set's predicates on detected pairs."""
    pair_loss = any_predicate_loss if config.any_predicate else every_predicate_loss

    @jax.jit
    def mean_loss(params: Any, batch: CivicPairs) -> Array:
        logits: Any = model.network.apply({"params": params}, batch.codes, method=MotifNet.classify)
        return pair_loss(logits, batch.in_relation_set).mean()

    optimizer = optax.selective_transform(
        optax.adam(config.learning_rate),
        freeze_mask={name: name not in ("w_r", "pair_bias") for name in model.params},
    )
    weights = model.to_weights()
    return Task(
        weights.spec,
        lambda _: (weights.params, weights.model_state),
        (
            Objective(
                lambda params, state, batch, _: (mean_loss(params, batch), (state, {})), optimizer
            ),
        ),
        lambda params, _: {"loss": float(mean_loss(params, pairs))},
        select_by="loss",
    )
