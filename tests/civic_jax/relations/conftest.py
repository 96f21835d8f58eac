import jax
import numpy as np
import pytest

from civic_jax.relations.extension import extend
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import BACKGROUND, UNKNOWN, MotifNet, MotifNetConfig
from civic_jax.relations.padding import ALL_PAIRS, pad_scene
from civic_jax.relations.scene import Scene
from civic_jax.vocabulary import ISSUE_CLASSES, PREDICATES, Triple
from streetgraph.batching import stack


@pytest.fixture(scope="session")
def random_scenes():
    def make(classes, count, most_objects=6):
        rng = np.random.default_rng(0)
        scenes = []
        for size in rng.integers(0, most_objects + 1, count):
            labels = tuple(map(str, rng.choice(classes, size)))
            boxes = np.sort(rng.uniform(0, 600, (size, 2, 2)), axis=1).reshape(size, 4)
            scenes.append(Scene(labels, boxes, rng.random(size), np.isin(labels, ISSUE_CLASSES)))
        return scenes

    return make


@pytest.fixture(scope="session")
def small_model(random_scenes):
    """Random weights. It has seen (car, street) and has not seen (pothole, street)."""
    config = MotifNetConfig((UNKNOWN, "car", "street"), (BACKGROUND, *PREDICATES), 5, 6, 7, 9)
    objects = stack([pad_scene(config, random_scenes(["car"], 1)[0])[0]])
    shapes = jax.eval_shape(MotifNet(config).init, jax.random.key(0), objects, ALL_PAIRS[None])
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: rng.normal(0, 0.4, x.shape).astype(x.dtype), shapes["params"])
    seen = np.zeros((3, 3), bool)
    seen[1, 2] = True
    relations = {
        Triple("car", "on", "street"): 5,
        Triple("pothole", "in", "street"): 6,
        Triple("pothole", "near", "street"): 2,
    }
    return extend(RelationModel(config, params, seen, {}), relations)
