"""Pre-training MotifNet on source scene graphs (section 6.1.3), as a task of the trainer."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from civic_jax.relations.model import model_spec
from civic_jax.relations.motifnet import BACKGROUND, UNKNOWN, MotifNet, MotifNetConfig, Objects
from civic_jax.relations.padding import ALL_PAIRS, MAX_OBJECTS, pad_objects
from civic_jax.scene_graphs.graph import SceneGraph
from civic_jax.vocabulary import CLASSES, PREDICATES, canonical_class, canonical_predicate
from streetgraph.batching import map_in_batches, stack
from streetgraph.training.task import Objective, Task

_log = logging.getLogger(__name__)

MAX_RELATIONS = 24
_BACKGROUND_PAIRS = 24
# Visual Genome's usual cut. The pair bias grows with classes² x predicates.
_MOST_CLASSES = 150
_MOST_PREDICATES = 50
SMOOTHING = 1e-3


@dataclasses.dataclass(frozen=True)
class PretrainingConfig:
    """Attributes of note:

    hidden_labels: the share of objects shown as `UNKNOWN`. It teaches the model to go by boxes
      alone, which it must for civic classes that no source labels.
    dtype: of the products in training. Validation and prediction use float32.
    """

    steps: int = 800
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    hidden_labels: float = 0.35
    dtype: str = "bfloat16"


class LabelledScenes(NamedTuple):
    """Padded graphs. A relation whose predicate is 0 is padding."""

    objects: Objects
    pairs: Int[Array, "batch relations 2"]
    predicates: Int[Array, "batch relations"]


def config_for(graphs: Sequence[SceneGraph]) -> MotifNetConfig:
    """A model of the graphs' commonest classes and predicates, and of the civic ones they have."""
    classes = collections.Counter(canonical_class(x) for graph in graphs for x in graph.labels)
    predicates = collections.Counter(
        canonical_predicate(edge.predicate) for graph in graphs for edge in graph.relations
    )
    common_classes = {name for name, _ in classes.most_common(_MOST_CLASSES)}
    common_predicates = {name for name, _ in predicates.most_common(_MOST_PREDICATES)}
    return MotifNetConfig(
        (UNKNOWN, *sorted(common_classes | set(CLASSES).intersection(classes))),
        (BACKGROUND, *sorted(common_predicates | set(PREDICATES))),
    )


def pad_graphs(config: MotifNetConfig, graphs: Sequence[SceneGraph]) -> LabelledScenes:
    """The graphs as arrays, keeping the objects that take part in most relations."""
    scenes = stack(_pad_graph(config, graph) for graph in graphs)
    total = sum(len(graph.relations) for graph in graphs)
    if left_out := total - np.count_nonzero(scenes.predicates):
        _log.info("left out %d of %d relations: rare predicates or crowded scenes", left_out, total)
    return scenes


def _pad_graph(config: MotifNetConfig, graph: SceneGraph) -> LabelledScenes:
    ends = [end for edge in graph.relations for end in (edge.subject, edge.object)]
    busiest = np.argsort(-np.bincount(ends, minlength=len(graph.labels)), kind="stable")
    labels = [canonical_class(label) for label in graph.labels]
    objects, order = pad_objects(config, labels, graph.boxes, busiest.tolist())
    slot = {index: place for place, index in enumerate(order)}
    rows = [
        (slot[subject], slot[object_], config.predicates.index(predicate))
        for subject, wording, object_ in graph.relations
        if (predicate := canonical_predicate(wording)) in config.predicates
        and subject in slot
        and object_ in slot
    ]
    table: Any = np.array((rows + [(0, 0, 0)] * MAX_RELATIONS)[:MAX_RELATIONS], np.int32)
    return LabelledScenes(objects, table[:, :2], table[:, 2])


def pair_counts(
    config: MotifNetConfig, scenes: LabelledScenes
) -> Float[np.ndarray, "classes classes predicates"]:
    """How often each class pair has each predicate, or none. Row and column 0 sum over classes."""
    counts = np.zeros((len(config.classes),) * 2 + (len(config.predicates),), np.float32)
    classes = np.asarray(scenes.objects.classes)
    scene, place = np.nonzero(scenes.predicates)
    ends = classes[scene[:, None], scenes.pairs[scene, place]]
    np.add.at(counts, (*ends.T, scenes.predicates[scene, place]), 1)
    scene, head, tail = np.nonzero(np.asarray(unrelated_pairs(scenes)))
    np.add.at(counts[..., 0], (classes[scene, head], classes[scene, tail]), 1)
    counts[0] = counts.sum(0)
    counts[:, 0] = counts.sum(1)
    return counts


def pretraining_task(
    config: MotifNetConfig,
    settings: PretrainingConfig,
    train: LabelledScenes,
    validation: LabelledScenes,
) -> Task:
    """Cross-entropy on labelled pairs and on a sample of unrelated ones."""
    network, rounded = MotifNet(config), MotifNet(config, settings.dtype)
    counts = pair_counts(config, train)
    # One count spread as over all pairs keeps a rare pair from being sure of its few predicates.
    smoothed = counts + counts[0, 0] / counts[0, 0].sum()
    log_frequency = np.log(smoothed / smoothed.sum(-1, keepdims=True) + SMOOTHING)
    seen = counts[..., 1:].sum(-1) > 0
    seen[0] = seen[:, 0] = False

    def init(key: jax.Array) -> tuple[Any, Any]:
        sample = jax.tree.map(lambda array: jnp.asarray(array[:1]), train)
        params = network.init(key, sample.objects, sample.pairs)["params"]
        return {**params, "pair_bias": jnp.asarray(log_frequency)}, {"seen": jnp.asarray(seen)}

    def loss(params: Any, state: Any, batch: LabelledScenes, key: jax.Array) -> tuple[Array, Any]:
        hiding, sampling, dropping = jax.random.split(key, 3)
        hidden = jax.random.bernoulli(hiding, settings.hidden_labels, batch.objects.classes.shape)
        objects = batch.objects._replace(classes=jnp.where(hidden, 0, batch.objects.classes))
        unrelated = unrelated_pairs(batch).reshape(len(hidden), -1)
        draw, chosen = jax.lax.top_k(
            unrelated * (1 + jax.random.uniform(sampling, unrelated.shape)), _BACKGROUND_PAIRS
        )
        pairs = jnp.concatenate([batch.pairs, jnp.asarray(ALL_PAIRS)[chosen]], 1)
        targets = jnp.concatenate([batch.predicates, jnp.zeros_like(chosen)], 1)
        real = jnp.concatenate([batch.predicates > 0, draw > 0], 1)
        logits = rounded.apply({"params": params}, objects, pairs, True, rngs={"dropout": dropping})
        losses = optax.softmax_cross_entropy_with_integer_labels(jnp.asarray(logits), targets)
        return jnp.sum(losses, where=real) / jnp.maximum(real.sum(), 1), (state, {})

    schedule = optax.warmup_cosine_decay_schedule(
        0, settings.learning_rate, settings.steps // 20, settings.steps
    )
    optimizer = optax.chain(
        optax.clip_by_global_norm(5.0),
        optax.adamw(
            schedule,
            weight_decay=settings.weight_decay,
            mask=lambda params: jax.tree.map(lambda array: array.ndim == 2, params),
        ),
    )
    return Task(
        model_spec(config, {}),
        init,
        (Objective(loss, optimizer),),
        lambda params, _: predicate_accuracies(network, params, validation, log_frequency),
        select_by="accuracy",
        maximise=True,
    )


def predicate_accuracies(
    network: MotifNet,
    params: Any,
    scenes: LabelledScenes,
    frequency: Float[np.ndarray, "classes classes predicates"],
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
        logits = map_in_batches(
            functools.partial(_logits, network, params), 64, objects, scenes.pairs
        )
        table = frequency[
            classes[scene, scenes.pairs[..., 0]], classes[scene, scenes.pairs[..., 1]]
        ]
        for name, values in (("accuracy", logits), ("frequency_table", table)):
            right = values[..., 1:].argmax(-1) + 1 == scenes.predicates
            scores[name + suffix] = float(right[labelled].mean())
    return scores


@functools.partial(jax.jit, static_argnums=0)
def _logits(network: MotifNet, params: Any, objects: Objects, pairs: Array) -> Any:
    return network.apply({"params": params}, objects, pairs)


def unrelated_pairs(scenes: LabelledScenes) -> Array:
    """[batch, head, tail]: pairs of two real objects with no labelled relation."""
    mask = jnp.asarray(scenes.objects.mask)
    candidates = mask[:, :, None] & mask[:, None, :] & ~jnp.eye(MAX_OBJECTS, dtype=bool)
    scene = jnp.arange(len(mask))[:, None]
    return candidates.at[scene, scenes.pairs[..., 0], scenes.pairs[..., 1]].set(False)
