"""Source scene graphs as MotifNet's vocabulary, padded arrays and counts of class pairs."""

import collections
import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from civic_jax import vocabulary
from civic_jax.relations.motifnet import BACKGROUND, UNKNOWN, MotifNetConfig, Objects
from civic_jax.relations.padding import MAX_OBJECTS, pad_objects
from civic_jax.relations.pixels import pixels_of
from civic_jax.scene_graphs.graph import SceneGraph
from streetgraph.batching import stack

_log = logging.getLogger(__name__)

MAX_RELATIONS = 24
SMOOTHING = 1e-3
# Visual Genome's usual cut. The pair bias grows with classes² x predicates.
_MOST_CLASSES = 150
_MOST_PREDICATES = {"merged": 50, "source": 70}

ClassPair = tuple[str, str]
PairTable = Float[np.ndarray, "classes classes predicates"]


class LabelledScenes(NamedTuple):
    """Padded graphs. A relation whose predicate is 0 is padding.

    Attributes:
      masked: pairs whose relations are withheld. They are neither related nor background.
      pixels: `LazyPixels` for a dataset and `Pixels` for a batch, if the model has visual features.
    """

    objects: Objects
    pairs: Int[Array, "batch relations 2"]
    predicates: Int[Array, "batch relations"]
    masked: Bool[Array, "batch head tail"]
    pixels: Any = None


def config_for(graphs: Sequence[SceneGraph], names: str = "merged") -> MotifNetConfig:
    """A model of the graphs' commonest classes and predicates, and of the civic ones they have.

    `names` is "merged" to join synonyms, "source" to keep them apart, or "paper" for its own.
    """
    if names == "paper":
        return MotifNetConfig(
            (UNKNOWN, *vocabulary.PAPER_CLASSES), (BACKGROUND, *vocabulary.PAPER_PREDICATES)
        )
    labels = [label for graph in graphs for label in graph.labels]
    wordings = [edge.predicate for graph in graphs for edge in graph.relations]
    if names == "merged":
        labels = list(map(vocabulary.canonical_class, labels))
        wordings = list(map(vocabulary.canonical_predicate, wordings))
    classes = _commonest(labels, _MOST_CLASSES) | set(vocabulary.CLASSES).intersection(labels)
    predicates = _commonest(wordings, _MOST_PREDICATES[names]) | set(vocabulary.PREDICATES)
    return MotifNetConfig((UNKNOWN, *sorted(classes)), (BACKGROUND, *sorted(predicates)))


def _commonest(names: Sequence[str], most: int) -> set[str]:
    return {name for name, _ in collections.Counter(names).most_common(most)}


def triples_of(config: MotifNetConfig, graph: SceneGraph) -> list[vocabulary.Triple]:
    """The graph's relations between classes, in the model's names."""
    labels = list(map(config.class_named, graph.labels))
    return [
        vocabulary.Triple(labels[subject], config.predicate_named(wording), labels[object_])
        for subject, wording, object_ in graph.relations
    ]


def pad_graphs(
    config: MotifNetConfig, graphs: Sequence[SceneGraph], hidden: Collection[ClassPair] = ()
) -> LabelledScenes:
    """The graphs as arrays, keeping the objects in most relations and masking `hidden` pairs."""
    is_hidden = np.zeros((len(config.classes),) * 2, bool)
    for pair in hidden:
        is_hidden[tuple(map(config.classes.index, pair))] = True
    padded, orders = zip(*(_pad_graph(config, graph, is_hidden) for graph in graphs), strict=True)
    scenes = stack(padded)
    total = sum(len(graph.relations) for graph in graphs)
    if left_out := total - np.count_nonzero(scenes.predicates):
        _log.info("left out %d of %d relations: rare, hidden or in crowds", left_out, total)
    return scenes._replace(pixels=pixels_of(config, graphs, orders))


def _pad_graph(
    config: MotifNetConfig, graph: SceneGraph, is_hidden: np.ndarray
) -> tuple[LabelledScenes, np.ndarray]:
    ends = [end for edge in graph.relations for end in (edge.subject, edge.object)]
    busiest = np.argsort(-np.bincount(ends, minlength=len(graph.labels)), kind="stable")
    objects, order = pad_objects(config, graph.labels, graph.boxes, busiest.tolist())
    masked: Any = is_hidden[np.ix_(objects.classes, objects.classes)]
    slot = {index: place for place, index in enumerate(order)}
    rows = [
        (slot[subject], slot[object_], config.predicates.index(predicate))
        for subject, wording, object_ in graph.relations
        if (predicate := config.predicate_named(wording)) in config.predicates
        and subject in slot
        and object_ in slot
        and not masked[slot[subject], slot[object_]]
    ]
    table: Any = np.array((rows + [(0, 0, 0)] * MAX_RELATIONS)[:MAX_RELATIONS], np.int32)
    return LabelledScenes(objects, table[:, :2], table[:, 2], masked), order


def unrelated_pairs(scenes: LabelledScenes) -> Array:
    """[batch, head, tail]: pairs of two real objects that are known to have no relation."""
    mask = jnp.asarray(scenes.objects.mask)
    candidates = mask[:, :, None] & mask[:, None, :] & ~jnp.eye(MAX_OBJECTS, dtype=bool)
    without = jax.vmap(lambda table, pairs: table.at[pairs[:, 0], pairs[:, 1]].set(False))
    return without(candidates, scenes.pairs) & ~scenes.masked


def pair_counts(config: MotifNetConfig, scenes: LabelledScenes) -> PairTable:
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


def log_frequencies(counts: PairTable) -> PairTable:
    """The pair-frequency table: a baseline, and where the pair bias starts."""
    # One count spread as over all pairs keeps a rare pair from being sure of its few predicates.
    smoothed = counts + counts[0, 0] / counts[0, 0].sum()
    return np.log(smoothed / smoothed.sum(-1, keepdims=True) + SMOOTHING)
