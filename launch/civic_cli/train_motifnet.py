"""`civic train --model=motifnet`."""

from typing import TYPE_CHECKING

from absl import flags

from civic_cli import models, recipe_flags

if TYPE_CHECKING:
    from civic_jax.relations.pretraining import PretrainingConfig


def define_flags(values: flags.FlagValues) -> None:
    for name, default, meaning in (
        ("context_width", 128, "the width of each LSTM; MotifNet's authors use 512"),
        ("pair_width", 512, "the width of a pair's representation; the paper uses 4096"),
    ):
        flags.DEFINE_integer(
            name, default, f"motifnet: {meaning}.", lower_bound=1, flag_values=values
        )
    for name, meaning in (
        ("decoder", "add the object decoder of equations 2 and 3"),
        ("visual", "add VGG-16's features of each box and each union; the graphs need photos"),
    ):
        flags.DEFINE_bool(name, False, f"motifnet: {meaning}.", flag_values=values)
    flags.DEFINE_enum(
        "vocabulary",
        "merged",
        ["merged", "source", "paper"],
        "motifnet: join synonyms, keep the source's own names, or take Tables 5 and 6.",
        flag_values=values,
    )


def recipe(values: flags.FlagValues) -> "PretrainingConfig":
    from civic_jax.relations.pretraining import PretrainingConfig

    chosen = recipe_flags.given(values, "vocabulary", "context_width", "pair_width", "decoder")
    return PretrainingConfig(
        regions=recipe_flags.regions(values) if values.visual else None, **chosen
    )


def run(values: flags.FlagValues) -> dict[str, float]:
    from civic_issues.loading import dataset_name, load_scene_graphs
    from civic_jax.relations.pretraining import pretrain

    dataset, how = dataset_name(values.data_dir, "scene_graphs", values.dataset), recipe(values)
    cache = models.feature_cache(values, how.regions.trunk) if how.regions else None
    training, validation = (
        load_scene_graphs(values.data_dir, dataset, split, cache)
        for split in ("train", "validation")
    )
    vgg16 = models.towers(values).vgg16
    return pretrain(training, validation, how, values.workdir, dataset, vgg16=vgg16)
