import dataclasses

import jax
import numpy as np

from civic_jax.relations import pretraining
from civic_jax.relations.labelled import triples_of
from civic_jax.scene_graphs.graph import Edge, SceneGraph
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.loop import RunConfig, train


def bag_and_car(rng):
    """Only the boxes tell the predicate."""
    predicate, shift = [("above", (0, -12)), ("below", (0, 12)), ("by", (12, 0))][rng.integers(3)]
    car = np.array([0, 0, 10, 10]) + rng.normal(0, 0.5, 4)
    boxes = np.array([car + np.tile(shift, 2), car], np.float32)
    return SceneGraph("a", ("bag", "car"), boxes, (Edge(0, predicate, 1),), "train")


def test_counts_hold_predicates_and_unrelated_pairs():
    boxes = np.array([[5, 0, 6, 1], [0, 0, 2, 2], [1, 1, 3, 3]], np.float32)
    graph = SceneGraph("a", ("car", "road", "car"), boxes, (Edge(0, "park on", 1),), "train")
    config = pretraining.config_for([graph])
    counts = pretraining.pair_counts(config, pretraining.pad_graphs(config, [graph]))
    car, street, on = *map(config.classes.index, ("car", "street")), config.predicates.index("on")
    assert (counts[car, street, on], counts[car, street, 0], counts[street, car, 0]) == (1, 1, 2)
    assert counts[0, 0].sum() == 3 * 2


def test_it_learns_from_boxes_what_no_frequency_table_can(tmp_path):
    rng = np.random.default_rng(0)
    graphs = [bag_and_car(rng) for _ in range(200)]
    config = dataclasses.replace(pretraining.config_for(graphs), context_width=8, pair_width=16)
    training, validation = (pretraining.pad_graphs(config, x) for x in (graphs[:150], graphs[150:]))
    settings = pretraining.PretrainingConfig(steps=60, learning_rate=1e-2)
    task = pretraining.pretraining_task(config, settings, training, validation)
    scores = train(task, shuffled_batches(training, 8, 0), RunConfig(tmp_path, settings.steps))
    assert scores["frequency_table"] < 0.5
    assert min(scores["accuracy"], scores["accuracy_unknown"]) > 0.95


def test_hidden_pairs_are_neither_related_nor_background():
    boxes = np.array([[0, 0, 1, 1], [1, 1, 2, 2], [2, 2, 3, 3]], np.float32)

    def graph(*edges):
        return SceneGraph("a", ("bag", "car", "street"), boxes, (Edge(1, "on", 2), *edges), "train")

    config = dataclasses.replace(pretraining.config_for([graph()]), context_width=4, pair_width=4)
    related, unrelated = (
        pretraining.pad_graphs(config, [one], hidden=[("bag", "car")])
        for one in (graph(Edge(0, "in", 1)), graph())
    )
    np.testing.assert_equal(related, unrelated)
    task = pretraining.pretraining_task(
        config, pretraining.PretrainingConfig(hidden_labels=0.0), related, related
    )
    params, state = jax.jit(task.init)(jax.random.key(0))
    slope = jax.jit(jax.grad(task.objectives[0].loss, has_aux=True))
    taught = slope(params, state, related, jax.random.key(0))[0]["pair_bias"].any(-1)[1:, 1:]
    assert taught.tolist() == [[False, False, True], [True, False, True], [True, True, False]]


def test_a_sources_own_names_can_be_kept_apart():
    graphs = [SceneGraph("a", ("road", "car"), np.zeros((2, 4)), (Edge(1, "park on", 0),), "train")]
    triples = [
        triples_of(pretraining.config_for(graphs, x), graphs[0]) for x in ("source", "merged")
    ]
    assert triples == [[("car", "park on", "road")], [("car", "on", "street")]]
