import collections

import jax
import numpy as np
import pytest

from civic_jax.backbones.regions import RegionConfig
from civic_jax.detector.findings import Detection, Findings
from civic_jax.rcnn.examples import Example, resample
from civic_jax.rcnn.losses import losses
from civic_jax.rcnn.network import FasterRcnn, RcnnConfig
from streetgraph.batching import stack

BOX = np.array([0.1, 0.2, 0.5, 0.6])


def example(name, labels, known):
    return Example(name, tuple(labels), np.tile(BOX, (len(labels), 1)), frozenset(known))


def test_a_class_that_the_source_does_not_label_gets_no_gradient_from_the_background():
    classes = ("car", "pothole")
    network = FasterRcnn(RcnnConfig(classes, RegionConfig(channels=4, width=8), proposals=8))
    maps = np.random.default_rng(0).random((1, 4, 4, 6), np.float32)
    params = jax.jit(network.init)(jax.random.key(0), maps)["params"]

    @jax.jit
    @jax.grad
    def gradient(params, truth):
        keys = dict.fromkeys(("sampling", "dropout"), jax.random.key(1))
        return sum(
            network.apply({"params": params}, maps, truth, method=losses, rngs=keys).values()
        )

    def taught(labels, known):
        slopes = gradient(params, stack([example("", labels, known).truth(classes)]))
        anchors = slopes["cell_classes"]["bias"] != 0
        return anchors.tolist(), (slopes["classifier"]["bias"][1:] != 0).tolist()

    assert taught([], ["pothole"]) == ([False, True], [False, True])
    assert taught([], classes) == ([True, True], [True, True])
    # The pothole's own box is no car, whatever else the photo holds.
    assert taught(["pothole"], ["pothole"]) == ([False, True], [True, True])


@pytest.mark.parametrize("seed", range(5))
def test_resampling_bounds_every_class_and_denies_no_box_that_it_drops(seed):
    rng, classes = np.random.default_rng(seed), ["tree", "car", "pothole"]
    sizes = rng.integers(1, 4, 100)
    examples = [
        example(name, rng.choice(classes, size, p=[0.75, 0.2, 0.05]).tolist(), classes)
        for name, size in enumerate(sizes)
    ]
    before = collections.Counter(label for one in examples for label in one.labels)
    drawn = resample(examples, 25, 60, seed)
    after = collections.Counter(label for one in drawn for label in one.labels)
    assert 60 <= after["tree"] < 63 and 25 <= after["pothole"] < 28
    assert after["car"] == before["car"]
    for one in drawn:
        assert one.known == set(classes) - (set(examples[one.look].labels) - set(one.labels))


def test_another_detectors_doubts_teach_nothing():
    scores = {"street": 0.9, "wall": 0.3, "tree": 0.05, "car": 0.9}
    candidates = {name: [Detection(name, score, BOX)] for name, score in scores.items()}
    own = example("", ["pothole"], ["pothole", "car"])
    taught = own.with_context(Findings(None, 1, False, [], candidates))
    assert taught.labels == ("pothole", "street")
    assert {"street", "tree", "car"} <= taught.known and "wall" not in taught.known
