"""`civic train --model=owl_heads`."""

from absl import flags

from civic_cli import models


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_list(
        "classes",
        [],
        "owl_heads: the classes to learn. By default those that the detector lacks, or if it lacks "
        "none, all of the dataset's. A class that it has is replaced.",
        flag_values=values,
    )
    flags.DEFINE_bool(
        "from_scratch", False, "owl_heads: keep no class of another detector.", flag_values=values
    )
    flags.DEFINE_bool(
        "finetune",
        False,
        "owl_heads: go on from the detector's own heads, as for the reports of `civic serve`.",
        flag_values=values,
    )
    flags.DEFINE_list("leave_out", [], "owl_heads: sources not to train on.", flag_values=values)
    flags.DEFINE_multi_string(
        "clean_photos",
        [],
        "Detectors: a folder or pattern of photos without issues, to set the threshold on.",
        flag_values=values,
    )
    flags.DEFINE_multi_enum(
        "towers",
        ["dinov2", "owlvit"],
        ["dinov2", "owlvit"],
        "owl_heads: whose features the heads use.",
        flag_values=values,
    )
    flags.DEFINE_integer(
        "run_size",
        None,
        "owl_heads: the input size to run at, if not the 392 pixels of training. Less is faster.",
        lower_bound=112,
        flag_values=values,
    )


def run(values: flags.FlagValues) -> dict[str, float]:
    from civic_issues.loading import dataset_name, load_labelled_photos
    from civic_jax.annotations.classes import map_class
    from civic_jax.backbones.features import FeatureConfig
    from civic_jax.checkpoints import load_models
    from civic_jax.detector.model import Detector
    from civic_jax.detector.training import TrainingOptions, train_detector
    from civic_jax.photos.finding import find_photos

    dataset = dataset_name(values.data_dir, "boxes", values.dataset)
    base = None
    if not values.from_scratch:
        base = Detector.from_weights(load_models(values.checkpoint).detector)
    options = TrainingOptions(
        workdir=values.workdir,
        dataset=dataset,
        classes=[map_class(name, {}) or name for name in values.classes],
        finetune=values.finetune,
        leave_out=values.leave_out,
        clean_photos=find_photos(values.clean_photos),
        towers=values.towers,
        run_size=values.run_size,
        steps=values.steps,
        batch_size=values.batch_size or TrainingOptions.batch_size,
        learning_rate=values.learning_rate,
        seed=values.seed,
    )
    features = base.features if base else FeatureConfig()
    cache = models.feature_cache(values, features)
    training, validation = (
        load_labelled_photos(values.data_dir, dataset, split) for split in ("train", "validation")
    )
    return train_detector(training, validation, base, cache, options)
