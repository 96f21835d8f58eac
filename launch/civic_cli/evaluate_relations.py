"""The parts of `civic evaluate` that score relations on photos, by labels or by people."""

import dataclasses
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.annotations.records import LabelledPhoto
    from civic_jax.backbones.cache import FeatureCache
    from civic_jax.checkpoints import AnyDetector
    from civic_jax.relations.labels import AcceptableRelation
    from civic_jax.relations.scene import Scene
    from streetgraph.weights import Weights

_RATED_PHOTOS = 300


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "relation_labels",
        None,
        "A table of acceptable triples for some of the photos; adds CGCls, CGGen and OPCls.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "rating_sheet",
        None,
        f"A .csv file to write, for people to rate the relations of up to {_RATED_PHOTOS} photos.",
        flag_values=values,
    )
    flags.DEFINE_multi_string(
        "ratings",
        [],
        "A rater's filled copy of that sheet. Scores these alone.",
        flag_values=values,
    )


def check(values: flags.FlagValues) -> None:
    """Before any photo is looked at."""
    if values.rating_sheet:
        from civic_jax.relations.ratings import check_new_sheet

        check_new_sheet(Path(values.rating_sheet))


def run(
    values: flags.FlagValues,
    photos: Sequence["LabelledPhoto"],
    detector: "AnyDetector",
    cache: "FeatureCache",
    weights: "Weights",
) -> dict[str, Any]:
    from civic_jax.evaluation.detecting import detect_scenes
    from civic_jax.relations.predictor import RelationPredictor
    from civic_jax.relations.ratings import write_sheet

    predictor, results = RelationPredictor(weights), {}

    def scenes_of(chosen: Sequence["LabelledPhoto"]) -> list["Scene"]:
        return detect_scenes(detector, cache, [x.photo for x in chosen], predictor.config.regions)

    if values.relation_labels:
        labels = read_labels(values.relation_labels, photos)
        labelled = [photo for photo in photos if photo.name in labels]
        results["relations"] = _scores(labelled, labels, scenes_of(labelled), weights)
    if values.rating_sheet:
        sample = random.Random(0).sample(photos, min(len(photos), _RATED_PHOTOS))
        scenes = scenes_of(sample)
        write_sheet(Path(values.rating_sheet), zip(sample, scenes, predictor(scenes), strict=True))
    return results


def read_labels(
    path: str, photos: Sequence["LabelledPhoto"]
) -> dict[str, list["AcceptableRelation"]]:
    """The labels in a table, all of which must be of `photos`."""
    from civic_jax.relations.labels import read_relation_labels

    labels = read_relation_labels(path)
    if missing := set(labels) - {photo.name for photo in photos}:
        raise UserError(
            f"{path} names {len(missing)} photos that are not being evaluated, "
            f"such as {min(missing)}: check their split and the names"
        )
    return labels


def _scores(
    photos: Sequence["LabelledPhoto"],
    labels: Mapping[str, Sequence["AcceptableRelation"]],
    scenes: Sequence["Scene"],
    weights: "Weights",
) -> dict[str, Any]:
    from civic_jax.relations.metrics import Case, score_relations
    from civic_jax.relations.model import RelationModel
    from civic_jax.relations.object_pairs import opcls, rank_pairs
    from civic_jax.relations.predictor import RelationPredictor
    from civic_jax.relations.scoring import score_pairs

    cases = [
        Case(photo, labels[photo.name], dataclasses.replace(x, boxes=x.boxes / (x.look.size * 2)))
        for photo, x in zip(photos, scenes, strict=True)
        if x.look
    ]
    model = RelationModel.from_weights(weights)
    rankings = [rank_pairs(one, model.config.predicates) for one in score_pairs(model, scenes)]
    truth = [{one.triple for one in case.acceptable} for case in cases]
    scores = score_relations(cases, RelationPredictor(weights)(scenes), model.relations)
    return {**scores, "opcls": opcls(truth, rankings)}
