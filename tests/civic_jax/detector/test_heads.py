import jax
import numpy as np
import pytest

from civic_jax.backbones.features import Features
from civic_jax.boxes import iou
from civic_jax.detector.evidence import head_evidence
from civic_jax.detector.heads import HeadsConfig
from civic_jax.detector.targets import Targets
from civic_jax.detector.task import make_task
from streetgraph.training.step import initial_state, make_step

SIDE = 8


def example(random):
    """Channel 0 or 1 marks the patches of a box of that class. Class 1 is given no box."""
    label, start = random.integers(2), random.integers(0, 5, 2)
    end = start + random.integers(2, 5, 2)
    patches = random.normal(0, 0.3, (SIDE, SIDE, 8)).astype(np.float16)
    patches[start[1] : end[1], start[0] : end[0], label] += 3
    blank = np.zeros((4, 4), np.float16)
    box = np.array([[*start, *end]], np.float32) / SIDE
    known = np.tile([True, label == 0], (SIDE * SIDE, 1))
    targets = Targets(box, np.array([-label]), known, np.array([False, label == 1]))
    return Features(patches, blank, blank, blank), targets


@pytest.fixture(scope="module")
def answers():
    random, steps = np.random.default_rng(0), 250
    config = HeadsConfig(("boxed", "unboxed"), ("unboxed",), width=32, blocks=1, dropout=0.0)
    task = make_task(config, example(random)[0], steps, 5e-3, dict)
    state, step = initial_state(task, 0), make_step(task, 0)
    for _ in range(steps):
        batch = jax.tree.map(lambda *x: np.stack(x), *(example(random) for _ in range(8)))
        state, _ = step(state, batch)
    unseen = [example(random) for _ in range(40)]
    return [(head_evidence(config, state.params, features), truth) for features, truth in unseen]


@pytest.mark.parametrize(("name", "other"), [("boxed", "unboxed"), ("unboxed", "boxed")])
def test_heads_learn_to_name_and_locate(answers, name, other):
    own = [(x, truth) for x, truth in answers if truth.unboxed[1] == (name == "unboxed")]
    assert all(x[name].logit > x[other].logit for x, _ in own)
    overlaps = [iou(x[name].boxes[0][1], truth.boxes[0]) for x, truth in own]
    assert np.mean(overlaps) > (0.7 if name == "boxed" else 0.4)
