import itertools

import numpy as np
import pytest
import scipy.special

from civic_jax.boxes import intersection, iou
from civic_jax.relations.motifnet import BACKGROUND, UNKNOWN, MotifNetConfig
from civic_jax.relations.object_pairs import opcls, rank_pairs
from civic_jax.relations.recall import recalls
from civic_jax.relations.scoring import PairScores
from civic_jax.scene_graphs.graph import Edge, SceneGraph
from civic_jax.vocabulary import Triple

CONFIG = MotifNetConfig((UNKNOWN, "bag", "car"), (BACKGROUND, "on", "near", "under"))


def random_case(rng):
    """Some true predicates are unknown to the model, and some boxes and labels are wrong."""
    size = rng.integers(2, 6)
    starts = rng.uniform(0, 40, (size, 2))
    boxes, labels = np.hstack([starts, starts + 20]), rng.choice(["bag", "car"], size).tolist()
    pairs = rng.permutation(list(itertools.permutations(range(size), 2)))[:3].tolist()
    edges = [Edge(s, str(rng.choice(["on", "near", "under", "eat"])), o) for s, o in pairs]
    found = rng.choice(size, rng.integers(0, 7))
    answer = PairScores(
        tuple(labels[i] if rng.random() < 0.9 else "bag" for i in found),
        found,
        boxes[found] + rng.uniform(-5, 5, (len(found), 4)),
        rng.random(len(found)),
        rng.normal(size=(len(found), len(found), 4)),
    )
    return SceneGraph("", tuple(labels), boxes, tuple(edges), "test"), answer


def hits_by_loops(graph, answer, depth, constrained, overlapping_only):
    candidates = []
    for s, o in itertools.permutations(range(len(answer.labels)), 2):
        if not overlapping_only or intersection(answer.boxes[s], answer.boxes[o]):
            chances = scipy.special.softmax(answer.logits[s, o]) * answer.scores[[s, o]].prod()
            own = sorted((-chances[p], s, CONFIG.predicates[p], o) for p in (1, 2, 3))
            candidates += own[:1] if constrained else own

    def same(true, found):
        is_there = iou(graph.boxes[true], answer.boxes[found]) >= 0.5
        return is_there and graph.labels[true] == answer.labels[found]

    best = sorted(candidates)[:depth]
    return [
        (
            x.predicate,
            any(p == x.predicate and same(x[0], s) and same(x[2], o) for _, s, p, o in best),
        )
        for x in graph.relations
    ]


@pytest.mark.parametrize("overlapping_only", [False, True])
def test_recalls_equal_their_definition_in_loops(overlapping_only):
    rng = np.random.default_rng(0)
    cases = [random_case(rng) for _ in range(80)]
    scores = recalls(CONFIG, *zip(*cases, strict=True), overlapping_only, depths=(3, 20))
    for kind, depth in itertools.product(scores, (3, 20)):
        images = [hits_by_loops(*x, depth, kind == "constrained", overlapping_only) for x in cases]
        recall = np.mean([np.mean([hit for _, hit in one]) for one in images])
        by_predicate = [
            np.mean([np.mean(own) for one in images if (own := [h for p, h in one if p == name])])
            for name in ("on", "near", "under", "eat")
        ]
        assert recall > 0
        assert scores[kind][f"recall_at_{depth}"] == pytest.approx(recall)
        assert scores[kind][f"mean_recall_at_{depth}"] == pytest.approx(np.mean(by_predicate))


def test_object_pairs_by_hand():
    logits = np.zeros((3, 3, 4))
    logits[..., 0] = [[0, 3, 1], [2, 0, 4], [5, 6, 0]]
    logits[0, 2, 2] = logits[1, 0, 3] = 0.1
    answer = PairScores(("bag", "car", "car"), None, None, np.ones(3), logits)
    ranking = rank_pairs(answer, CONFIG.predicates)
    assert list(ranking.items()) == [
        (("bag", "car"), "near"),
        (("car", "bag"), "under"),
        (("car", "car"), "on"),
    ]
    truth = [
        {Triple("bag", "near", "car"), Triple("bag", "on", "car"), Triple("car", "on", "bag")},
        {Triple("bag", "on", "street")},
    ]
    scores = opcls(truth, [ranking] * 2)
    assert [scores[f"recall_at_{k}"] for k in (1, 5)] == [0.25, 0.5]
    assert scores["predicate_accuracy"] == 0.5
    apart = opcls(truth, [ranking] * 2, among={("car", "bag")})
    assert (apart["photos"], apart["recall_at_1"], apart["recall_at_5"]) == (1, 0, 1)
