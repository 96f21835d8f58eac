"""The civic models' tasks on random data, for benchmarks. Fixed shapes make the data immaterial."""

import dataclasses
from typing import Any

import jax
import numpy as np

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.features import FeatureExtractor, Features, Towers
from civic_jax.detector import task as detector
from civic_jax.detector.findings import Detection, Findings
from civic_jax.detector.heads import HeadsConfig
from civic_jax.detector.model import Detector
from civic_jax.detector.targets import Targets
from civic_jax.relations import adversarial, finetuning, pretraining
from civic_jax.relations.civic_pairs import CivicPairs, civic_pairs
from civic_jax.relations.model import SHIPPED_WEIGHTS, RelationModel
from civic_jax.relations.scene import Scene
from civic_jax.scene_graphs.graph import Edge, SceneGraph
from civic_jax.vocabulary import CLASSES, ISSUE_CLASSES, PREDICATES
from streetgraph.batching import stack
from streetgraph.benchmarking.work import product_flops
from streetgraph.training.batches import Batches, shuffled_batches
from streetgraph.training.task import Task
from streetgraph.weights import Weights, load_weights

Training = tuple[Task, Batches]


def random_scene_graphs(count: int) -> list[SceneGraph]:
    """Of 4 to 16 objects, with as many relations."""
    random, graphs = np.random.default_rng(0), []
    for index, size in enumerate(random.integers(4, 17, count)):
        labels = tuple(map(str, random.choice(CLASSES, size)))
        boxes = np.sort(random.uniform(0, 600, (size, 2, 2)), axis=1).reshape(size, 4)
        edges = tuple(Edge(i, str(random.choice(PREDICATES)), (i + 1) % size) for i in range(size))
        graphs.append(SceneGraph(str(index), labels, boxes.astype(np.float32), edges, "train"))
    return graphs


def random_scenes(count: int) -> list[Scene]:
    return [
        Scene(one.labels, one.boxes, np.ones(len(one.labels)), np.isin(one.labels, ISSUE_CLASSES))
        for one in random_scene_graphs(count)
    ]


def random_answers(count: int) -> tuple[list[LabelledPhoto], list[Findings]]:
    """Photos of one issue each, and findings with ten candidate boxes for every class."""
    random, photos, answers = np.random.default_rng(0), [], []
    classes = frozenset(ISSUE_CLASSES)
    for label, category in random.choice(ISSUE_CLASSES, (count, 2)).tolist():
        boxes = np.sort(random.random((10, 2, 2)), axis=1).reshape(10, 4)
        photos.append(LabelledPhoto("", "", b"", (label,), boxes[:1], frozenset([label]), classes))
        found = {name: [Detection(name, random.random(), box) for box in boxes] for name in classes}
        answers.append(Findings(category, 0.5, False, found[category][:1], found))
    return photos, answers


def tower_flops(weights: Weights, towers: Towers) -> float:
    """For one photo. The heads and the relation model add little."""
    config = Detector.from_weights(weights).features
    pixels = (np.zeros((1, x, x, 3), np.uint8) for x in (config.dinov2_size, config.owlvit_size))
    return product_flops(FeatureExtractor(config, towers).towers, *pixels)


def motifnet_training(batch_size: int, **widths: Any) -> Training:
    graphs = random_scene_graphs(512)
    config = dataclasses.replace(pretraining.config_for(graphs), **widths)
    scenes = pretraining.pad_graphs(config, graphs)
    task = pretraining.pretraining_task(config, pretraining.PretrainingConfig(), scenes, scenes)
    return task, shuffled_batches(scenes, batch_size, 0)


def adversarial_training(batch_size: int, width: int = 4096) -> Training:
    """Rounds of 3 discriminator steps and 1 model step, the paper's proportion."""
    model, pairs = shipped_pairs()
    config = adversarial.AdversarialConfig(1, 3, 1, discriminator_width=width)
    batches = adversarial.balanced_batches(pairs, batch_size, 0)
    return adversarial.adversarial_task(model, pairs, config), batches


def finetuning_training(batch_size: int) -> Training:
    model, pairs = shipped_pairs()
    task = finetuning.finetuning_task(model, pairs, finetuning.FinetuningConfig())
    return task, shuffled_batches(pairs, batch_size, 0)


def heads_training(batch_size: int, like: Features) -> Training:
    """`like` gives the shapes of a photo's features."""
    random, classes = np.random.default_rng(0), len(ISSUE_CLASSES)
    features = jax.tree.map(lambda x: random.random(x.shape).astype(x.dtype), like)
    boxes = np.sort(random.random((4, 2, 2), np.float32), axis=1).reshape(4, 4)
    known = np.ones((len(features.patches) ** 2, classes), bool)
    targets = Targets(boxes, np.arange(4), known, np.zeros(classes, bool))
    task = detector.make_task(HeadsConfig(ISSUE_CLASSES), features, 1000, 1e-3, dict)
    return task, lambda _: stack([(features, targets)] * batch_size)


def shipped_pairs() -> tuple[RelationModel, CivicPairs]:
    """The shipped MotifNet, and its codes for the pairs of random scenes."""
    model = RelationModel.from_weights(load_weights(SHIPPED_WEIGHTS))
    return model, civic_pairs(model, random_scenes(128))
