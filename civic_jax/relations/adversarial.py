"""Adversarial adaptation (sections 5.2.2 and 6.1.4): unseen pairs learn to look like seen ones."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from civic_jax.relations.civic_pairs import CivicPairs
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet
from streetgraph.dropout import Dropout
from streetgraph.errors import UserError
from streetgraph.layers import Dense, flax_dense
from streetgraph.training.batches import Batches, shuffled_indices
from streetgraph.training.task import Objective, Task

_SEEN = 1
_VALIDATION_PAIRS = 1024


@dataclasses.dataclass(frozen=True)
class AdversarialConfig:
    """The paper's settings. A round is N_d discriminator steps, then N_m model steps.

    Without `with_context`, the discriminator sees g_ij alone: the starred setting of Table 9.
    """

    rounds: int = 12
    discriminator_steps: int = 150
    model_steps: int = 50
    discriminator_width: int = 4096
    discriminator_learning_rate: float = 1.2e-2
    model_learning_rate: float = 1.2e-3
    with_context: bool = True

    @property
    def steps(self) -> int:
        return self.rounds * (self.discriminator_steps + self.model_steps)


class Discriminator(nn.Module):
    """Equations 7 and 8: the logits of (unseen, seen) from [g_ij; (W_h d_i) ∘ (W_t d_j)]."""

    width: int
    with_context: bool = True

    @nn.compact
    def __call__(
        self, g: Float[Array, "pairs width"], context: Float[Array, "pairs width"], train: bool
    ) -> Float[Array, "pairs 2"]:
        x = jnp.concatenate([g, context], -1) if self.with_context else g
        for _ in range(2):
            x = Dense(self.width, use_bias=False)(x)
            x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(x)
            x = Dropout(0.5)(nn.leaky_relu(x, 0.2), train)
        return flax_dense(2, jnp.float32)(x)


def adversarial_task(model: RelationModel, pairs: CivicPairs, config: AdversarialConfig) -> Task:
    """The parameters are {"motifnet": ..., "discriminator": ...}."""
    discriminator = Discriminator(config.discriminator_width, config.with_context)
    sample = balanced_batches(pairs, _VALIDATION_PAIRS, seed=0)(0)

    def represent(params: Any, batch: CivicPairs) -> Any:
        return model.network.apply({"params": params}, batch.codes, method=MotifNet.represent)

    def init(key: jax.Array) -> tuple[Any, Any]:
        variables = discriminator.init(key, *represent(model.params, sample), train=False)
        params = {"motifnet": model.params, "discriminator": variables["params"]}
        return params, {"batch_stats": variables["batch_stats"]}

    def judge(params: Any, state: Any, batch: CivicPairs, key: jax.Array) -> tuple[Any, Any]:
        logits, state = discriminator.apply(
            {"params": params["discriminator"], **state},
            *represent(params["motifnet"], batch),
            train=True,
            rngs={"dropout": key},
            mutable=["batch_stats"],
        )
        return jax.nn.log_softmax(logits), state

    def discriminator_loss(params: Any, state: Any, batch: CivicPairs, key: jax.Array) -> Any:
        """Equation 9."""
        log_c, state = judge(params, state, batch, key)
        return -jnp.where(batch.seen, log_c[:, _SEEN], log_c[:, 1 - _SEEN]).mean(), (state, {})

    def model_loss(params: Any, state: Any, batch: CivicPairs, key: jax.Array) -> Any:
        """L_a, with the label inverted as the paper's text says: unseen pairs count as seen."""
        log_c, _ = judge(params, state, batch, key)
        return -jnp.mean(log_c[:, _SEEN], where=~batch.seen), (state, {})

    @jax.jit
    def validate(params: Any, state: Any) -> dict[str, Any]:
        variables = {"params": params["discriminator"], **state}
        logits: Any = discriminator.apply(
            variables, *represent(params["motifnet"], sample), train=False
        )
        return {"discriminator_accuracy": jnp.mean((logits.argmax(-1) == _SEEN) == sample.seen)}

    objectives = (
        Objective(
            discriminator_loss,
            optax.selective_transform(
                optax.adam(config.discriminator_learning_rate),
                freeze_mask={"motifnet": True, "discriminator": False},
            ),
            config.discriminator_steps,
            "discriminator_loss",
        ),
        Objective(
            model_loss,
            optax.selective_transform(
                optax.adam(config.model_learning_rate),
                freeze_mask={
                    "motifnet": {name: name not in ("w_h", "w_t") for name in model.params},
                    "discriminator": True,
                },
            ),
            config.model_steps,
            "model_loss",
        ),
    )
    spec = dataclasses.replace(model.to_weights().spec, role="relations and discriminator")
    return Task(spec, init, objectives, validate, select_by="discriminator_accuracy")


def balanced_batches(pairs: CivicPairs, batch_size: int, seed: int) -> Batches:
    """Half seen and half unseen pairs, so that the discriminator cannot win by their shares."""
    groups = [np.flatnonzero(pairs.seen), np.flatnonzero(~pairs.seen)]
    if not all(map(len, groups)):
        raise UserError(
            "adversarial adaptation needs both seen and unseen pairs in the photos: "
            "give more street photos, or --stages=finetune"
        )
    draws = [shuffled_indices(len(group), max(batch_size // 2, 1), seed) for group in groups]

    def batch(step: int) -> CivicPairs:
        rows = np.concatenate(
            [group[draw(step)] for group, draw in zip(groups, draws, strict=True)]
        )
        return jax.tree.map(lambda array: array[rows], pairs)

    return batch
