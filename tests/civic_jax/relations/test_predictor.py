import dataclasses

import numpy as np
import pytest

from civic_jax.boxes import intersection
from civic_jax.relations.model import SHIPPED_WEIGHTS
from civic_jax.relations.predictor import RelationPredictor
from civic_jax.relations.scene import Scene
from civic_jax.vocabulary import CLASSES
from streetgraph.errors import UserError
from streetgraph.weights import load_weights


@pytest.fixture(scope="module")
def predictor():
    return RelationPredictor(load_weights(SHIPPED_WEIGHTS))


@pytest.mark.parametrize(
    ("labels", "box", "predicates"),
    [
        (("pothole", "street"), [250, 220, 350, 300], {"on", "in"}),
        (("pothole", "street"), [510, 300, 600, 400], {"near"}),
        (("graffiti", "wall"), [250, 220, 350, 300], {"on"}),
        (("garbage", "building"), [250, 370, 350, 470], {"in front of"}),
        (("garbage", "building"), [510, 300, 600, 400], {"near"}),
    ],
)
def test_the_predicate_follows_the_boxes(predictor, labels, box, predicates):
    scene = Scene(labels, np.array([box, [100, 100, 500, 400]]), np.ones(2), np.array([1, 0], bool))
    ((relation,),) = predictor([scene])
    assert relation.predicate in predicates


def test_random_scenes_give_only_possible_relations_best_first(predictor, random_scenes):
    scenes = random_scenes([*CLASSES, "closed manhole"], 120, most_objects=20)
    results = predictor(scenes)
    assert max(map(len, results)) == 5
    for scene, relations in zip(scenes, results, strict=True):
        assert [x.score for x in relations] == sorted((x.score for x in relations), reverse=True)
        for subject, predicate, object_, score in relations:
            assert scene.is_issue[subject] and not scene.is_issue[object_] and 0 <= score <= 1
            if predicate in ("on", "in"):
                assert intersection(scene.boxes[subject], scene.boxes[object_]) > 0
                if scene.labels[subject] not in ("garbage", "graffiti"):
                    assert scene.labels[object_] in ("street", "sidewalk")


def test_neither_batch_nor_photo_size_changes_the_result(predictor, random_scenes):
    scenes = random_scenes(CLASSES, 11)
    for scene, together in zip(scenes, predictor(scenes), strict=True):
        (alone,) = predictor([dataclasses.replace(scene, boxes=scene.boxes * [2, 4, 2, 4])])
        assert [x[:3] for x in alone] == [x[:3] for x in together]
        assert [x.score for x in alone] == pytest.approx([x.score for x in together], abs=1e-5)


def test_a_model_without_a_relation_set_names_the_next_command(small_model):
    with pytest.raises(UserError, match="civic adapt"):
        RelationPredictor(dataclasses.replace(small_model, relations={}).to_weights())
