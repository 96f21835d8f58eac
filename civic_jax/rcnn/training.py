"""Trains Faster R-CNN on the shared trainer (section 6.1.2), calibrates it and writes it."""

import collections
import dataclasses
import logging
import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.regions import RegionConfig, pretrained_regions
from civic_jax.detector import calibration
from civic_jax.detector.findings import Calibration, is_issue
from civic_jax.evaluation.metrics import box_ap50
from civic_jax.optimizers import make_optimizer
from civic_jax.photos.reading import open_photo
from civic_jax.rcnn.examples import Example, resample
from civic_jax.rcnn.losses import Truth, losses
from civic_jax.rcnn.model import NAME, RcnnDetector
from civic_jax.rcnn.network import FasterRcnn, RcnnConfig
from civic_jax.vocabulary import CONTEXT_CLASSES
from streetgraph.batching import stack
from streetgraph.errors import UserError
from streetgraph.training.batches import shuffled_indices
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.task import Objective, Params, Task
from streetgraph.weights import BEST_WEIGHTS, ModelSpec, load_weights, save_weights

_log = logging.getLogger(__name__)
_VALIDATIONS = 5
_WEIGHT_DECAY = 0.1
_LEAST_CONTEXT_PHOTOS = 5


@dataclasses.dataclass(frozen=True)
class RcnnRecipe:
    """`steps` overrides `epochs`. The limits on a class's boxes are a tenth of the paper's."""

    regions: RegionConfig = dataclasses.field(default_factory=RegionConfig)
    proposals: int = RcnnConfig.proposals
    least_boxes: int = 300
    most_boxes: int = 800
    epochs: int = 6
    steps: int | None = None
    batch_size: int = 8
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    seed: int = 0


def train_rcnn(
    examples: Sequence[Example],
    validation: Sequence[LabelledPhoto],
    cache: FeatureCache,
    recipe: RcnnRecipe,
    workdir: epath.PathLike,
    sources: Mapping[str, Any],
    clean_photos: Sequence[Path] = (),
) -> dict[str, float]:
    """Returns the validation scores. `sources` names the data, which a resumed run must repeat."""
    workdir = epath.Path(workdir)
    if (workdir / BEST_WEIGHTS).exists() and not (workdir / NAME).exists():
        raise UserError(f"{workdir} already holds another model: choose a new --workdir")
    config = RcnnConfig(_classes(examples), recipe.regions, recipe.proposals)
    boxed = [name for name in config.classes if name not in CONTEXT_CLASSES]
    scored = [name for name in boxed if any(name in photo.labels for photo in validation)]
    if not any(map(is_issue, scored)):
        raise UserError("Faster R-CNN needs boxes of issues in both training and validation photos")
    kept = [one.only(config.classes) for one in examples]
    drawn = resample(kept, recipe.least_boxes, recipe.most_boxes, recipe.seed)
    steps = recipe.steps or math.ceil(recipe.epochs * len(drawn) / recipe.batch_size)
    _log.info("learning %s from %d examples", ", ".join(config.classes), len(drawn))
    keys = cache.add((open_photo(photo.photo).image for photo in validation), len(validation))
    as_they_are = Calibration(dict.fromkeys(config.classes, (1, 0)))
    indices = shuffled_indices(len(drawn), recipe.batch_size, recipe.seed)

    def batch(step: int) -> tuple[np.ndarray, Truth]:
        chosen = (drawn[index] for index in indices(step))
        return stack((one.look.load().maps, one.truth(config.classes)) for one in chosen)

    def validate(params: Params, _: Any) -> dict[str, float]:
        detector = RcnnDetector(config, params, as_they_are)
        findings = [detector(cache.load(key)) for key in keys]
        by_class = {name: box_ap50(validation, findings, name) for name in scored}
        return {"ap50": statistics.fmean(by_class.values()), **by_class}

    task = Task(
        ModelSpec(NAME, "uncalibrated Faster R-CNN", dataclasses.asdict(config)),
        lambda key: _init(config, key, cache.load(keys[0]).maps, cache.towers.vgg16),
        (_objective(config, recipe, steps),),
        validate,
        select_by="ap50",
        maximise=True,
    )
    settings = {**sources, **dataclasses.asdict(recipe)}
    run = RunConfig(
        workdir / NAME, steps, recipe.seed, -(-steps // _VALIDATIONS), settings=settings
    )
    scores = train(task, batch, run)
    detector = RcnnDetector(config, jax.device_put(load_weights(run.workdir).params), as_they_are)
    fitted = calibration.calibrate(
        as_they_are,
        lambda images: [detector.evidence(cache.load(key)) for key in cache.add(images)],
        [one for one in validation if one.present & set(boxed) <= set(one.labels)],
        boxed,
        clean_photos,
    )
    final = dataclasses.replace(detector, calibration=fitted)
    save_weights(workdir / BEST_WEIGHTS, final.to_weights())
    return scores


def _classes(examples: Sequence[Example]) -> tuple[str, ...]:
    """Over-sampling a context class of a few photos would only teach those photos."""
    photos = collections.Counter(name for one in examples for name in set(one.labels))
    rare = {name for name in CONTEXT_CLASSES if photos[name] < _LEAST_CONTEXT_PHOTOS}
    return tuple(sorted(set(photos) - rare))


def _init(config: RcnnConfig, key: jax.Array, maps: np.ndarray, vgg16: str) -> tuple[Params, dict]:
    params = FasterRcnn(config).init(key, maps[None])["params"]
    regions = {**params["regions"], **pretrained_regions(config.regions, vgg16)}
    return {**params, "regions": regions}, {}


def _objective(config: RcnnConfig, recipe: RcnnRecipe, steps: int) -> Objective:
    network = FasterRcnn(config, "bfloat16")

    def loss(params: Params, state: Any, batch: tuple[Any, Truth], key: jax.Array) -> Any:
        mirroring, sampling, dropping = jax.random.split(key, 3)
        terms: Any = network.apply(
            {"params": params},
            *_mirror_some(*batch, mirroring),
            method=losses,
            rngs={"sampling": sampling, "dropout": dropping},
        )
        return sum(terms.values()), (state, terms)

    optimizer = make_optimizer(recipe.optimizer, recipe.learning_rate, steps, _WEIGHT_DECAY)
    return Objective(loss, optimizer)


def _mirror_some(maps: Any, truth: Truth, key: jax.Array) -> tuple[Any, Truth]:
    """A mirrored map is near the mirrored photo's, and needs no second pass through the trunk."""
    chosen = jax.random.bernoulli(key, shape=(len(maps), 1, 1))
    mirrored = truth.boxes[..., [2, 1, 0, 3]] * np.array([-1, 1, -1, 1]) + np.array([1, 0, 1, 0])
    boxes = jnp.where(chosen, mirrored, truth.boxes)
    return jnp.where(chosen[..., None], maps[:, :, ::-1], maps), truth._replace(boxes=boxes)
