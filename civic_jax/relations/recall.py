"""Recall@K and mean recall of grounded relations, for PredCls, SGCls and SGGen (section 6.2)."""

import collections
import statistics
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from civic_jax.boxes import intersection, iou
from civic_jax.relations.labelled import triples_of
from civic_jax.relations.motifnet import MotifNetConfig
from civic_jax.relations.scoring import PairScores
from civic_jax.scene_graphs.graph import SceneGraph

_DEPTHS = (20, 50, 100)


def recalls(
    config: MotifNetConfig,
    truth: Sequence[SceneGraph],
    answers: Sequence[PairScores],
    overlapping_only: bool = False,
    depths: Sequence[int] = _DEPTHS,
) -> dict[str, dict[str, float]]:
    """Means over images, with one predicate a pair ("constrained") and with any number.

    Mean recall is taken for each predicate that the graphs have, and then averaged.
    """
    results = {}
    for name, constrained in (("constrained", True), ("unconstrained", False)):
        images, by_predicate = [], collections.defaultdict(list)
        for graph, answer in zip(truth, answers, strict=True):
            ranked = _rank(answer, constrained, overlapping_only, max(depths))
            predicates, places = _first_hits(config, graph, answer, ranked)
            found = places[:, None] < np.array(depths)
            images.append(found.mean(0))
            for predicate in set(predicates):
                by_predicate[predicate].append(found[predicates == predicate].mean(0))
        means = [np.mean(listed, 0) for listed in by_predicate.values()]
        results[name] = {
            f"{measure}_at_{depth}": statistics.fmean(row[column] for row in rows)
            for measure, rows in (("recall", images), ("mean_recall", means))
            for column, depth in enumerate(depths)
        }
    return results


def _rank(
    answer: PairScores, constrained: bool, overlapping_only: bool, most: int
) -> tuple[np.ndarray, ...]:
    """The heads, tails and predicates (from 0 for the first real one) of the best candidates."""
    chances = answer.chances()
    if constrained:
        chances = chances * (np.arange(chances.shape[-1]) == chances.argmax(-1)[..., None])
    if overlapping_only:
        chances = chances * (intersection(answer.boxes[:, None], answer.boxes) > 0)[..., None]
    possible = np.flatnonzero(chances)
    best = possible[np.argsort(-chances.flat[possible], kind="stable")[:most]]
    return np.unravel_index(best, chances.shape) if len(best) else (best,) * 3


def _first_hits(
    config: MotifNetConfig, graph: SceneGraph, answer: PairScores, ranked: Sequence[np.ndarray]
) -> tuple[np.ndarray, Float[np.ndarray, " relations"]]:
    """Each true relation's predicate, and the place of its first hit or infinity."""
    heads, tails, guesses = ranked
    named = zip(graph.relations, triples_of(config, graph), strict=True)
    distinct = dict.fromkeys((edge.subject, x.predicate, edge.object) for edge, x in named)
    subjects, predicates, objects = map(np.array, zip(*distinct, strict=True))
    labels = np.array(list(map(config.class_named, graph.labels)))
    same = labels[:, None] == np.array(answer.labels, str)
    same &= iou(graph.boxes[:, None], answer.boxes) >= 0.5
    hits = same[subjects][:, heads] & same[objects][:, tails]
    hits &= predicates[:, None] == np.array(config.predicates[1:])[guesses]
    return predicates, np.where(hits, np.arange(len(heads)), np.inf).min(1, initial=np.inf)
