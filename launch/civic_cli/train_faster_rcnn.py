"""`civic train --model=faster_rcnn`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from civic_cli import models, recipe_flags
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.annotations.records import LabelledPhoto
    from civic_jax.backbones.cache import FeatureCache
    from civic_jax.rcnn.examples import Example


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "context",
        "detector",
        "faster_rcnn: where boxes of streets, trees and the like come from: the name of a "
        "scene_graphs dataset with photos, `detector` for the default detector's, or `none`.",
        flag_values=values,
    )
    for name, default, least, meaning in (
        ("least_boxes", 300, 1, "over-sample a class up to this many boxes; the paper has 3000"),
        ("most_boxes", 800, 1, "under-sample a class down to this many; the paper has 8000"),
        ("proposals", 128, 8, "the regions of a photo that the box head sees"),
    ):
        flags.DEFINE_integer(
            name, default, f"faster_rcnn: {meaning}.", lower_bound=least, flag_values=values
        )


def run(values: flags.FlagValues) -> dict[str, float]:
    if values.least_boxes > values.most_boxes:
        raise UserError("--least_boxes is above --most_boxes: lower the one or raise the other")
    from civic_issues.loading import dataset_name, load_labelled_photos
    from civic_jax.photos.finding import find_photos
    from civic_jax.rcnn.training import RcnnRecipe, train_rcnn

    dataset = dataset_name(values.data_dir, "boxes", values.dataset)
    chosen = recipe_flags.given(values, "least_boxes", "most_boxes", "proposals")
    recipe = RcnnRecipe(recipe_flags.regions(values), **chosen)
    training, validation = (
        load_labelled_photos(values.data_dir, dataset, split) for split in ("train", "validation")
    )
    if not all(photo.photo for photo in training) or not any(photo.labels for photo in training):
        raise UserError(f"{dataset} lacks photos or boxes: Faster R-CNN needs both")
    cache, clean = (
        models.feature_cache(values, recipe.regions.trunk),
        find_photos(values.clean_photos),
    )
    sources = {"dataset": dataset, "context": values.context}
    examples = _examples(values, training, cache)
    return train_rcnn(examples, validation, cache, recipe, values.workdir, sources, clean)


def _examples(
    values: flags.FlagValues, photos: Sequence["LabelledPhoto"], cache: "FeatureCache"
) -> list["Example"]:
    from civic_issues.loading import load_scene_graphs
    from civic_jax.checkpoints import load_models, open_detector
    from civic_jax.evaluation.detecting import detect
    from civic_jax.photos.reading import open_photo
    from civic_jax.rcnn.examples import Example
    from civic_jax.relations.pixels import look_at

    has_graphs = values.context not in ("detector", "none")
    graphs = (
        load_scene_graphs(values.data_dir, values.context, "train", cache) if has_graphs else []
    )
    looks = look_at((open_photo(photo.photo) for photo in photos), cache)
    examples = list(map(Example.of_photo, photos, looks))
    if values.context != "detector":
        return examples + list(map(Example.of_graph, graphs))
    teacher = open_detector(load_models(values.checkpoint).detector)
    images = (open_photo(photo.photo).image for photo in photos)
    findings = detect(teacher, cache.beside(teacher.features), images)
    return list(map(Example.with_context, examples, findings))
