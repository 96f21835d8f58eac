"""PredCls, SGCls and SGGen of a MotifNet on labelled scene graphs."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from civic_jax.boxes import intersection, iou
from civic_jax.detector.findings import Detection, Findings, distinct
from civic_jax.relations.labelled import log_frequencies, pad_graphs, pair_counts, triples_of
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import UNKNOWN
from civic_jax.relations.object_pairs import opcls, rank_pairs
from civic_jax.relations.padding import MAX_OBJECTS
from civic_jax.relations.recall import recalls
from civic_jax.relations.scene import Scene
from civic_jax.relations.scoring import PairScores, score_pairs
from civic_jax.scene_graphs.graph import SceneGraph

# Enough to rank every pair of boxes that do not touch below those that do.
_APART = 20.0


def true_scene(graph: SceneGraph) -> Scene:
    """The graph's objects, as if a perfect detector had found them."""
    size = len(graph.labels)
    return Scene(graph.labels, graph.boxes, np.ones(size), np.zeros(size, bool), graph.look)


def score_scene_graphs(
    model: RelationModel,
    graphs: Sequence[SceneGraph],
    training: Sequence[SceneGraph] = (),
    findings: Sequence[Findings] | None = None,
) -> dict[str, Any]:
    """PredCls, with the table of pair frequencies in `training`; SGCls and SGGen with `findings`.

    Graphs that have findings must have a `look`, for the size of their photos.
    """
    config, decode = model.config, model.config.decoder
    scenes = list(map(true_scene, graphs))
    answers = score_pairs(model, scenes)
    rankings = [rank_pairs(answer, config.predicates) for answer in answers]
    results = {
        "images": len(graphs),
        "predcls": recalls(config, graphs, answers),
        "opcls": opcls([triples_of(config, graph) for graph in graphs], rankings),
    }
    if training:
        blind = dataclasses.replace(config, regions=None)
        table = log_frequencies(pair_counts(blind, pad_graphs(blind, training)))
        for name, apart in (("frequency_table", 0), ("frequency_table_with_overlap", _APART)):
            guesses = [_from_table(answer, table, apart) for answer in answers]
            results[f"predcls_of_{name}"] = recalls(config, graphs, guesses)
    if decode:
        unnamed = [dataclasses.replace(x, labels=(UNKNOWN,) * len(x.labels)) for x in scenes]
        results["sgcls_without_detector"] = recalls(
            config, graphs, score_pairs(model, unnamed, True)
        )
    if findings is not None:
        named, detected = (list(map(make, scenes, findings)) for make in (_named, _detected))
        results["sgcls"] = recalls(config, graphs, score_pairs(model, named, decode))
        results["sggen"] = recalls(config, graphs, score_pairs(model, detected, decode), True)
    return results


def _from_table(answer: PairScores, table: np.ndarray, apart: float) -> PairScores:
    logits = table[np.ix_(answer.classes, answer.classes)]
    logits[..., 0] += apart * (intersection(answer.boxes[:, None], answer.boxes) == 0)
    return answer._replace(logits=logits)


def _candidates(scene: Scene, findings: Findings) -> list[Detection]:
    """All the detector's boxes in pixels, best first."""
    assert scene.look
    found = (one for listed in findings.candidates.values() for one in listed)
    scaled = (one._replace(box=one.box * (scene.look.size * 2)) for one in found)
    return sorted(scaled, key=lambda one: -one.score)


def _named(scene: Scene, findings: Findings) -> Scene:
    """The true boxes, each labelled by the detection with the highest score × IoU."""
    found = _candidates(scene, findings)
    labels, scores, boxes = zip(*found, strict=True)
    best = (iou(scene.boxes[:, None], np.array(boxes)) * scores).argmax(1)
    return dataclasses.replace(
        scene, labels=tuple(labels[index] for index in best), scores=np.array(scores)[best]
    )


def _detected(scene: Scene, findings: Findings) -> Scene:
    found = distinct(_candidates(scene, findings)[: 4 * MAX_OBJECTS])[:MAX_OBJECTS]
    labels, scores, boxes = zip(*found, strict=True)
    return Scene(labels, np.array(boxes), np.array(scores), np.zeros(len(found), bool), scene.look)
