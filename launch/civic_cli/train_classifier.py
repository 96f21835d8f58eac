"""`civic train --model=classifier`."""

from absl import flags

from civic_cli import models, recipe_flags


def run(values: flags.FlagValues) -> dict[str, float]:
    from civic_issues.loading import dataset_name, load_labelled_photos
    from civic_jax.classifier.training import ClassifierRecipe, train_classifier

    dataset = dataset_name(values.data_dir, "boxes", values.dataset)
    recipe = ClassifierRecipe(recipe_flags.regions(values).trunk, **recipe_flags.given(values))
    training, validation = (
        load_labelled_photos(values.data_dir, dataset, split) for split in ("train", "validation")
    )
    cache = models.feature_cache(values, recipe.trunk)
    return train_classifier(training, validation, cache, recipe, values.workdir, dataset)
