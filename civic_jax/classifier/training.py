"""The classifier as a task for the shared trainer."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax
from etils import epath

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.vgg import VggConfig
from civic_jax.classifier.model import Classifier, ClassifierConfig, LastLayer, embed
from civic_jax.classifier.scores import categorised, classification_scores
from civic_jax.optimizers import make_optimizer
from streetgraph.errors import UserError
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.task import Objective, Task

_VALIDATIONS = 5
_WEIGHT_DECAY = 0.1


@dataclasses.dataclass(frozen=True)
class ClassifierRecipe:
    """`steps` overrides `epochs`."""

    trunk: VggConfig = dataclasses.field(default_factory=VggConfig)
    epochs: int = 30
    steps: int | None = None
    batch_size: int = 32
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    seed: int = 0


def train_classifier(
    training: Sequence[LabelledPhoto],
    validation: Sequence[LabelledPhoto],
    cache: FeatureCache,
    recipe: ClassifierRecipe,
    workdir: epath.PathLike,
    dataset: str,
) -> dict[str, float]:
    """Returns the best weights' validation scores."""
    (training, names), (validation, truth) = categorised(training), categorised(validation)
    config = ClassifierConfig(tuple(sorted(set(names))), recipe.trunk)
    if len(config.categories) < 2:
        raise UserError(f"every training photo of {dataset} is {names[0]}: add another category")
    examples = embed(training, cache), np.searchsorted(config.categories, names)
    held_out, layer = embed(validation, cache), LastLayer(len(config.categories))
    steps = recipe.steps or math.ceil(recipe.epochs * len(training) / recipe.batch_size)

    def loss(params: Any, state: Any, batch: Any, key: jax.Array) -> Any:
        logits: Any = layer.apply({"params": params}, batch[0], True, rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[1]).mean(), (state, {})

    def validate(params: Any, _: Any) -> dict[str, float]:
        scores = classification_scores(truth, Classifier(config, params)(held_out))
        return {name: scores[name] for name in ("accuracy", "f1")}

    optimizer = make_optimizer(recipe.optimizer, recipe.learning_rate, steps, _WEIGHT_DECAY)
    task = Task(
        config.spec,
        lambda key: (layer.init(key, held_out[:1])["params"], {}),
        (Objective(loss, optimizer),),
        validate,
        select_by="f1",
        maximise=True,
    )
    settings = {"dataset": dataset, **dataclasses.asdict(recipe)}
    run = RunConfig(workdir, steps, recipe.seed, -(-steps // _VALIDATIONS), settings=settings)
    return train(task, shuffled_batches(examples, recipe.batch_size, recipe.seed), run)
