"""Pre-training MotifNet on source scene graphs (section 6.1.3), as a task of the trainer."""

import dataclasses
import functools
import math
from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath
from jaxtyping import Array

from civic_jax.backbones.hub import VGG16
from civic_jax.backbones.regions import RegionConfig, pretrained_regions
from civic_jax.optimizers import make_optimizer
from civic_jax.relations.labelled import (
    ClassPair,
    LabelledScenes,
    PairTable,
    config_for,
    log_frequencies,
    pad_graphs,
    pair_counts,
    unrelated_pairs,
)
from civic_jax.relations.model import model_spec
from civic_jax.relations.motifnet import MotifNet, MotifNetConfig, Objects, Pixels
from civic_jax.relations.padding import ALL_PAIRS
from civic_jax.relations.pixels import map_scenes
from civic_jax.scene_graphs.graph import SceneGraph
from streetgraph.errors import UserError
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.task import Objective, Task

_BACKGROUND_PAIRS = 24
_VALIDATIONS = 4
# The share of labels swapped at random before a decoder, as a detector's mistakes would.
_WRONG_LABELS = 0.1


@dataclasses.dataclass(frozen=True)
class PretrainingConfig:
    """Attributes of note:

    vocabulary: the `names` of `config_for`.
    regions: how boxes become visual features; None trains without pixels.
    epochs: overrides `steps`.
    hidden_labels: the share of objects shown as `UNKNOWN`. It teaches the model to go by boxes
      alone, which it must for civic classes that no source labels.
    dtype: of the products in training. Validation and prediction use float32.
    """

    vocabulary: str = "merged"
    context_width: int = MotifNetConfig.context_width
    pair_width: int = MotifNetConfig.pair_width
    decoder: bool = False
    regions: RegionConfig | None = None
    steps: int = 800
    epochs: int | None = None
    batch_size: int = 32
    optimizer: str = "adamw"
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    hidden_labels: float = 0.35
    dtype: str = "bfloat16"
    seed: int = 0


def pretrain(
    training: Sequence[SceneGraph],
    validation: Sequence[SceneGraph],
    recipe: PretrainingConfig,
    workdir: epath.PathLike,
    dataset: str,
    hidden: Collection[ClassPair] = (),
    vgg16: str = VGG16,
) -> dict[str, float]:
    """Returns the validation scores. `hidden` pairs reach neither the loss nor those scores."""
    if not (training and validation):
        raise UserError(f"{dataset} is too small to split for validation: give more scene graphs")
    if recipe.epochs:
        steps = math.ceil(recipe.epochs * len(training) / recipe.batch_size)
        recipe = dataclasses.replace(recipe, steps=steps)
    shape = {x: getattr(recipe, x) for x in ("context_width", "pair_width", "decoder", "regions")}
    config = dataclasses.replace(config_for(training, recipe.vocabulary), **shape)
    seen, held_out = (pad_graphs(config, graphs, hidden) for graphs in (training, validation))
    if not (seen.predicates.any() and held_out.predicates.any()):
        raise UserError(f"{dataset} has too few relations in this --vocabulary: give more graphs")
    settings = {"dataset": dataset, "hidden_pairs": sorted(hidden), **dataclasses.asdict(recipe)}
    every = -(-recipe.steps // _VALIDATIONS)
    return train(
        pretraining_task(config, recipe, seen, held_out, vgg16),
        shuffled_batches(seen, recipe.batch_size, recipe.seed),
        RunConfig(workdir, recipe.steps, recipe.seed, every, settings=settings),
    )


def pretraining_task(
    config: MotifNetConfig,
    settings: PretrainingConfig,
    train: LabelledScenes,
    validation: LabelledScenes,
    vgg16: str = VGG16,
) -> Task:
    """Cross-entropy on labelled pairs, on a sample of unrelated ones, and on decoded labels."""
    network, rounded = MotifNet(config), MotifNet(config, settings.dtype)
    counts = pair_counts(config, train)
    log_frequency = log_frequencies(counts)
    seen = counts[..., 1:].sum(-1) > 0
    seen[0] = seen[:, 0] = False

    def init(key: jax.Array) -> tuple[Any, Any]:
        one = jax.tree.map(jnp.asarray, shuffled_batches(train, 1, 0)(0))
        method = MotifNet.decode if config.decoder else MotifNet.__call__
        params: Any = network.init(key, one.objects, one.pairs, one.pixels, method=method)["params"]
        if config.regions:
            params["regions"] |= pretrained_regions(config.regions, vgg16)
        return {**params, "pair_bias": jnp.asarray(log_frequency)}, {"seen": jnp.asarray(seen)}

    def loss(params: Any, state: Any, batch: LabelledScenes, key: jax.Array) -> tuple[Array, Any]:
        hiding, sampling, dropping = jax.random.split(key, 3)
        apply: Any = functools.partial(
            rounded.apply, {"params": params}, train=True, rngs={"dropout": dropping}
        )
        pairs, targets, real = _sample_pairs(batch, sampling)
        truth = batch.objects.classes
        shown = _hide(truth, settings.hidden_labels, hiding)
        objects = batch.objects._replace(classes=shown)
        if not config.decoder:
            return _entropy(apply(objects, pairs, batch.pixels), targets, real), (state, {})
        guessing, swapping, choosing = jax.random.split(jax.random.fold_in(hiding, 1), 3)
        others = jax.random.randint(choosing, truth.shape, 1, len(config.classes))
        guesses = jnp.where(
            jax.random.bernoulli(swapping, _WRONG_LABELS, truth.shape), others, truth
        )
        guessed = objects._replace(classes=_hide(guesses, settings.hidden_labels, guessing))
        logits, labels = apply(guessed, pairs, batch.pixels, (truth, shown), method=MotifNet.decode)
        label_loss = _entropy(labels, truth, truth > 0)
        return _entropy(logits, targets, real) + label_loss, (state, {"label_loss": label_loss})

    optimizer = make_optimizer(
        settings.optimizer, settings.learning_rate, settings.steps, settings.weight_decay
    )
    return Task(
        model_spec(config, {}),
        init,
        (Objective(loss, optimizer),),
        lambda params, _: predicate_accuracies(network, params, validation, log_frequency),
        select_by="accuracy",
        maximise=True,
    )


def _hide(classes: Array, share: float, key: jax.Array) -> Array:
    return jnp.where(jax.random.bernoulli(key, share, classes.shape), 0, classes)


def _sample_pairs(batch: LabelledScenes, key: jax.Array) -> tuple[Array, Array, Array]:
    """The labelled pairs and some unrelated ones, their predicates, and which slots are real."""
    unrelated = unrelated_pairs(batch).reshape(len(batch.pairs), -1)
    luck = unrelated * (1 + jax.random.uniform(key, unrelated.shape))
    draw, chosen = jax.lax.top_k(luck, _BACKGROUND_PAIRS)
    return (
        jnp.concatenate([batch.pairs, jnp.asarray(ALL_PAIRS)[chosen]], 1),
        jnp.concatenate([batch.predicates, jnp.zeros_like(chosen)], 1),
        jnp.concatenate([batch.predicates > 0, draw > 0], 1),
    )


def _entropy(logits: Array, targets: Array, real: Array) -> Array:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, targets)
    return jnp.sum(losses, where=real) / jnp.maximum(real.sum(), 1)


def predicate_accuracies(
    network: MotifNet, params: Any, scenes: LabelledScenes, frequency: PairTable
) -> dict[str, float]:
    """The share of labelled relations whose predicate comes first, beside the frequency table's.

    The "unknown" scores hide every subject's class, as for an issue that the source lacks.
    """
    labelled = np.asarray(scenes.predicates) > 0
    scene = np.arange(len(labelled))[:, None]
    is_subject = np.zeros_like(scenes.objects.mask)
    is_subject[np.nonzero(labelled)[0], scenes.pairs[labelled][:, 0]] = True
    scores = {}
    for suffix, hidden in (("", False), ("_unknown", is_subject)):
        classes: Any = np.where(hidden, 0, scenes.objects.classes)
        objects = scenes.objects._replace(classes=classes)
        logits = map_scenes(
            functools.partial(_logits, network, params), 32, objects, scenes.pairs, scenes.pixels
        )
        table = frequency[
            classes[scene, scenes.pairs[..., 0]], classes[scene, scenes.pairs[..., 1]]
        ]
        for name, values in (("accuracy", logits), ("frequency_table", table)):
            right = values[..., 1:].argmax(-1) + 1 == scenes.predicates
            scores[name + suffix] = float(right[labelled].mean())
    return scores


@functools.partial(jax.jit, static_argnums=0)
def _logits(
    network: MotifNet, params: Any, objects: Objects, pairs: Array, pixels: Pixels | None
) -> Any:
    return network.apply({"params": params}, objects, pairs, pixels)
