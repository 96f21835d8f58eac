"""The part of `civic evaluate` that scores relations."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.annotations.records import LabelledPhoto
    from civic_jax.relations.scene import Scene


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "relation_labels",
        None,
        "A table of acceptable triples for some of the photos; adds CGCls and CGGen.",
        flag_values=values,
    )


def run(
    values: flags.FlagValues,
    photos: Sequence["LabelledPhoto"],
    scenes: Sequence["Scene"],
    sizes: Sequence[tuple[int, int]],
) -> dict[str, Any]:
    from civic_jax.checkpoints import load_models
    from civic_jax.relations.labels import read_relation_labels
    from civic_jax.relations.metrics import Case, score_relations
    from civic_jax.relations.predictor import RelationPredictor

    labels = read_relation_labels(values.relation_labels)
    if missing := set(labels) - {photo.name for photo in photos}:
        raise UserError(
            f"{values.relation_labels} names {len(missing)} photos that are not being evaluated, "
            f"such as {min(missing)}: check --split and the names"
        )
    cases = [
        Case(photo, labels[photo.name], dataclasses.replace(scene, boxes=scene.boxes / (size * 2)))
        for photo, scene, size in zip(photos, scenes, sizes, strict=True)
        if photo.name in labels
    ]
    predictor = RelationPredictor(load_models(values.checkpoint).relations)
    relations = predictor([case.scene for case in cases])
    return {"relations": score_relations(cases, relations, predictor.relation_set)}
