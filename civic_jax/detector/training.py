"""Trains a set of heads, calibrates it, and writes a whole detector."""

import collections
import dataclasses
import logging
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
from etils import epath
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.detector import calibration
from civic_jax.detector.evidence import Evidence, head_evidence
from civic_jax.detector.findings import Calibration, decide, is_issue
from civic_jax.detector.heads import HeadsConfig
from civic_jax.detector.model import Detector, TrainedHeads
from civic_jax.detector.queries import QUERIES, embed_queries
from civic_jax.detector.task import make_batches, make_examples, make_task
from civic_jax.evaluation.metrics import box_ap50, issue_accuracy, photo_ap
from civic_jax.photos.reading import open_photo
from civic_jax.vocabulary import CONTEXT_CLASSES
from streetgraph.errors import UserError
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.task import Params
from streetgraph.weights import BEST_WEIGHTS, load_weights, save_weights

_log = logging.getLogger(__name__)
_EPOCHS = 10
_PATCH = 14
_LEAST_STEPS = 150
_LEARNING_RATE = 2e-3


@dataclasses.dataclass(frozen=True)
class TrainingOptions:
    """How to train.

    Attributes:
      classes: those to learn. By default, the dataset's that the base detector lacks, or all of
        the dataset's if it lacks none.
      finetune: go on from the base detector's heads, instead of starting new ones.
      leave_out: sources of which no pixel is used, to test on them afterwards.
      clean_photos: photos without any issue. They set the threshold, and are not trained on.
      run_size: DINOv2's input size once trained, if it is to be smaller than in training. The
        heads slide over the patches, so they take any size.
      steps: by default, ten passes over the views.
      learning_rate: by default, ten times lower when fine-tuning.
    """

    workdir: epath.PathLike
    dataset: str
    classes: Sequence[str] = ()
    finetune: bool = False
    leave_out: Sequence[str] = ()
    clean_photos: Sequence[Path] = ()
    towers: Sequence[str] = HeadsConfig.towers
    run_size: int | None = None
    steps: int | None = None
    batch_size: int = 16
    learning_rate: float | None = None
    seed: int = 0


def train_detector(
    training: Sequence[LabelledPhoto],
    validation: Sequence[LabelledPhoto],
    base: Detector | None,
    cache: FeatureCache,
    options: TrainingOptions,
) -> dict[str, float]:
    """Writes `base` with the new heads to the work directory. Returns the validation scores."""
    workdir = epath.Path(options.workdir)
    if (workdir / BEST_WEIGHTS).exists() and not (workdir / "heads").exists():
        raise UserError(f"{workdir} already holds another model: choose a new --workdir")
    if options.run_size and (base or options.run_size % _PATCH):
        raise UserError(f"--run_size must be a multiple of {_PATCH}, and needs --from_scratch")
    if not all(photo.photo for photo in training):
        raise UserError(f"{options.dataset} has boxes without photos: prepare it with its photos")
    start = _heads_to_finetune(_kept(training, options), base, options)
    config = start.config if start else _heads_config(_kept(training, options), base, options)
    _log.info("learning %s", ", ".join(config.classes))
    validation = _validation_photos(_kept(validation, options), _kept(training, options), config)
    keys = cache.add((open_photo(photo.photo).image for photo in validation), len(validation))
    examples = make_examples(training, config.classes, cache, options.leave_out)
    steps = options.steps or max(_LEAST_STEPS, _EPOCHS * len(examples) // options.batch_size)

    def validate(params: Params) -> dict[str, float]:
        evidence = [head_evidence(config, params, cache.load(key)) for key in keys]
        return _validation_scores(validation, evidence, config)

    rate = options.learning_rate or _LEARNING_RATE / (10 if start else 1)
    task = make_task(config, cache.load(keys[0]), steps, rate, validate)
    if start:
        task = dataclasses.replace(task, init=lambda _: (jax.device_get(start.params), {}))
    repeated = ("dataset", "finetune", "leave_out", "batch_size")
    settings = {name: getattr(options, name) for name in repeated}
    settings |= {"steps": steps, "learning_rate": rate}
    run = RunConfig(workdir / "heads", steps, options.seed, -(-steps // 3), settings=settings)
    scores = train(task, make_batches(examples, cache, options.batch_size, options.seed), run)
    heads = TrainedHeads(config, dict(load_weights(run.workdir).params))
    if options.run_size:
        cache = cache.beside(dataclasses.replace(cache.config, dinov2_size=options.run_size))
    detector = _calibrated(heads, start, base, validation, cache, options.clean_photos)
    save_weights(workdir / BEST_WEIGHTS, detector.to_weights())
    return scores


def _kept(photos: Sequence[LabelledPhoto], options: TrainingOptions) -> list[LabelledPhoto]:
    return [photo for photo in photos if photo.source not in options.leave_out]


def _heads_to_finetune(
    photos: Sequence[LabelledPhoto], base: Detector | None, options: TrainingOptions
) -> TrainedHeads | None:
    """The set that has the most of the photos' labels, or of the chosen classes."""
    if not options.finetune:
        return None
    if base is None:
        raise UserError("--finetune needs heads to start from: leave out --from_scratch")
    labels = options.classes or [name for photo in photos for name in photo.present]
    in_use = {name: index for index, one in enumerate(base.heads) for name in one.config.classes}
    votes = collections.Counter(in_use[name] for name in labels if name in in_use)
    if not votes:
        raise UserError(
            f"{options.dataset} shows none of {', '.join(in_use)}: train without --finetune"
        )
    heads = base.heads[votes.most_common(1)[0][0]]
    if others := sorted(set(filter(is_issue, labels)) - set(heads.config.classes)):
        _log.warning("not learning %s: that takes a run with --classes", ", ".join(others))
    return heads


def _heads_config(
    photos: Sequence[LabelledPhoto], base: Detector | None, options: TrainingOptions
) -> HeadsConfig:
    present = sorted({name for photo in photos for name in photo.present} - set(CONTEXT_CLASSES))
    new = [name for name in present if not base or name not in base.trained_classes]
    classes = tuple(dict.fromkeys(options.classes or new or present))
    if not any(map(is_issue, classes)) or set(classes) - set(present):
        raise UserError(
            f"cannot learn {', '.join(classes) or 'any issue'}: the training photos of "
            f"{options.dataset} show {', '.join(present) or 'nothing'}"
        )
    unboxed = tuple(name for name in classes if not any(name in one.labels for one in photos))
    for name in unboxed:
        if not any(name in one.labelled_classes - one.present for one in photos):
            raise UserError(
                f"every photo shows {name}, so nothing tells it apart: give it boxes, or add a "
                "folder of other photos, such as one called clean"
            )
    return HeadsConfig(classes, unboxed, tuple(options.towers))


def _validation_photos(
    validation: Sequence[LabelledPhoto], training: Sequence[LabelledPhoto], config: HeadsConfig
) -> list[LabelledPhoto]:
    """Leaves out photos with a doubtful label: one without a box, of a class that has boxes."""
    boxed = set(config.classes) - set(config.unboxed)
    for photos in (validation, training):
        usable = [one for one in photos if one.present & boxed <= set(one.labels)]
        if any(one.present & set(config.classes) for one in usable):
            return usable
        _log.warning("too few photos to validate on: the scores will be too sure of themselves")
    raise UserError(f"no photo of {', '.join(sorted(boxed))} has all its boxes: add some that do")


def _validation_scores(
    photos: Sequence[LabelledPhoto], evidence: Sequence[dict[str, Evidence]], config: HeadsConfig
) -> dict[str, float]:
    as_they_are = Calibration(dict.fromkeys(config.classes, (1, 0)), threshold=0)
    findings = [decide(one, as_they_are) for one in evidence]
    shown = [name for name in config.classes if any(name in one.present for one in photos)]
    precisions = [
        (photo_ap if name in config.unboxed else box_ap50)(photos, findings, name) for name in shown
    ]
    scores = issue_accuracy(photos, findings, list(filter(is_issue, shown)))
    means = {name: x for name, x in scores.items() if isinstance(x, float)}
    answers = [means[name] for name in ("right_first", "right_box") if name in means]
    return {"selection": statistics.fmean([statistics.fmean(precisions), *answers]), **means}


def _calibrated(
    heads: TrainedHeads,
    replaced: TrainedHeads | None,
    base: Detector | None,
    validation: Sequence[LabelledPhoto],
    cache: FeatureCache,
    clean_photos: Sequence[Path],
) -> Detector:
    if base is None:
        words = {name: query.words for name, query in QUERIES.items()}
        queries = embed_queries(cache.towers.owlvit, words)
        base = Detector(cache.config, (), queries, Calibration(calibration.query_scales()))
    sets = [heads if one is replaced else one for one in base.heads]
    detector = dataclasses.replace(base, heads=tuple(sets if replaced else [*sets, heads]))

    def evidence(images: Iterable[Image.Image]) -> list[dict[str, Evidence]]:
        return [detector.evidence(cache.load(key)) for key in cache.add(images)]

    # Fine-tuned heads keep their scales, which were fitted on more photos, of all their classes.
    classes = () if replaced else heads.config.classes
    clean = clean_photos if clean_photos or not base.heads else None
    fitted = calibration.calibrate(base.calibration, evidence, validation, classes, clean)
    return dataclasses.replace(detector, calibration=fitted)
