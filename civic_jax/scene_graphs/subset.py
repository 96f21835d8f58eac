"""The part of Visual Genome that the paper pre-trains on (section 6.1.3)."""

import dataclasses
from collections.abc import Iterable

from civic_jax.scene_graphs.graph import Edge, SceneGraph
from civic_jax.vocabulary import (
    PAPER_CLASSES,
    PAPER_PREDICATES,
    canonical_class,
    canonical_predicate,
)


def paper_subset(graphs: Iterable[SceneGraph]) -> list[SceneGraph]:
    """Only the classes of Table 5 and the predicates of Table 6, in graphs that keep a relation."""
    return [graph for graph in map(_restricted, graphs) if graph.relations]


def _restricted(graph: SceneGraph) -> SceneGraph:
    labels = list(map(canonical_class, graph.labels))
    kept = [index for index, label in enumerate(labels) if label in PAPER_CLASSES]
    place = {old: new for new, old in enumerate(kept)}
    edges = (
        Edge(
            place[s],
            wording if wording in PAPER_PREDICATES else canonical_predicate(wording),
            place[o],
        )
        for s, wording, o in graph.relations
        if s in place and o in place
    )
    return dataclasses.replace(
        graph,
        labels=tuple(labels[index] for index in kept),
        boxes=graph.boxes[kept],
        relations=tuple(dict.fromkeys(one for one in edges if one.predicate in PAPER_PREDICATES)),
    )
