"""The heads as a task for the shared trainer."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import optax
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.features import Features
from civic_jax.detector.heads import Heads, HeadsConfig
from civic_jax.detector.losses import losses
from civic_jax.detector.targets import Targets, make_targets
from civic_jax.detector.views import blank_views, training_views
from streetgraph.batching import stack
from streetgraph.training.batches import Batches, shuffled_indices
from streetgraph.training.task import Objective, Params, Task
from streetgraph.weights import ModelSpec


class Example(NamedTuple):
    """A training view: its key in the feature cache, and its targets."""

    key: str
    targets: Targets


def make_examples(
    photos: Sequence[LabelledPhoto],
    classes: Sequence[str],
    cache: FeatureCache,
    leave_out: Sequence[str] = (),
) -> list[Example]:
    """Caches the features of every view that has no pixel from the sources in `leave_out`."""
    side = cache.load(cache.add([next(blank_views()).image])[0]).patches.shape[0]
    targets = []

    def images() -> Iterator[Image.Image]:
        for view in itertools.chain(blank_views(), training_views(photos)):
            if not any(tile.photo.source in leave_out for tile in view.tiles):
                targets.append(make_targets(view, classes, side))
                yield view.image

    return list(map(Example, cache.add(images()), targets))


def make_batches(
    examples: Sequence[Example], cache: FeatureCache, batch_size: int, seed: int
) -> Batches:
    """Views with a box of a rare class come up to three times as often."""
    shown = [set(one.targets.labels.tolist()) - {-1} for one in examples]
    counts = collections.Counter(label for labels in shown for label in labels)
    examples = [
        example
        for example, labels in zip(examples, shown, strict=True)
        for _ in range(max((_repeats(counts, label) for label in labels), default=1))
    ]
    indices = shuffled_indices(len(examples), batch_size, seed)

    def batch(step: int) -> tuple[Features, Targets]:
        return stack((cache.load(examples[i].key), examples[i].targets) for i in indices(step))

    return batch


def _repeats(counts: Mapping[int, int], label: int) -> int:
    return min(3, round((max(counts.values()) / counts[label]) ** 0.5))


def make_task(
    config: HeadsConfig,
    like: Features,
    steps: int,
    learning_rate: float,
    validate: Callable[[Params], Mapping[str, float]],
) -> Task:
    """`like` is any photo's features. `validate` must report "selection", the higher the better."""
    heads = Heads(config)

    def init(key: jax.Array) -> tuple[Params, dict]:
        return heads.init(key, jax.tree.map(lambda array: array[None], like))["params"], {}

    def loss(params: Params, state: dict, batch: tuple[Features, Targets], key: jax.Array) -> Any:
        keys = dict(zip(("dropout", "proposals"), jax.random.split(key), strict=True))
        terms: Any = heads.apply({"params": params}, *batch, method=losses, rngs=keys)
        return sum(terms.values()), (state, terms)

    schedule = optax.warmup_cosine_decay_schedule(0, learning_rate, steps // 20, steps)
    optimizer = optax.chain(optax.clip_by_global_norm(5), optax.adamw(schedule, weight_decay=0.1))
    return Task(
        spec=ModelSpec("owl_heads", "uncalibrated heads", dataclasses.asdict(config)),
        init=init,
        objectives=(Objective(loss, optimizer),),
        validate=lambda params, _: validate(params),
        select_by="selection",
        maximise=True,
    )
