from pathlib import Path

import numpy as np
import pytest

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.relations.labels import AcceptableRelation, read_relation_labels
from civic_jax.relations.metrics import Case, score_relations
from civic_jax.relations.scene import Relation, Scene
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError

ISSUE, GROUND, ELSEWHERE = [0.4, 0.7, 0.6, 0.9], [0, 0.6, 1, 1], [0, 0, 0.2, 0.2]


def case(issue, context, issue_box=ISSUE, context_box=GROUND):
    photo = LabelledPhoto("a", "a", b"", (issue,), np.array([ISSUE]), {issue}, {issue})
    boxes, is_issue = np.array([issue_box, context_box]), np.array([True, False])
    label = AcceptableRelation(Triple(issue, "on", context), np.array(GROUND))
    return Case(photo, [label], Scene((issue, context), boxes, np.ones(2), is_issue))


def test_scores_by_hand():
    cases = [
        case("garbage", "sidewalk"),
        case("garbage", "sidewalk", issue_box=ELSEWHERE),
        case("garbage", "sidewalk", context_box=ELSEWHERE),
        case("garbage", "street"),
        case("pothole", "street"),
    ]
    on, near = [Relation(0, "on", 1, 1)], [Relation(0, "near", 1, 1)]
    complaints = {Triple("garbage", "on", "street"): 9, Triple("garbage", "on", "sidewalk"): 1}
    scores = score_relations(cases, [on, on, on, near + on, []], complaints)
    expected = {
        "model": (3 / 4 / 2, 1 / 4 / 2),
        "rule_from_complaints": (1 / 4 / 2, 1 / 4 / 2),
        "rule_from_labels": ((3 / 4 + 1) / 2, (1 / 4 + 1) / 2),
    }
    assert {x: (scores[x]["cgcls_at_1"], scores[x]["cggen_at_1"]) for x in expected} == expected


def test_the_frozen_labels_cover_150_photos_with_at_most_3_triples():
    folder = Path(__file__).parents[3] / "benchmarks/relation_labels"
    test, validation = (read_relation_labels(folder / f"{x}.csv") for x in ("test", "validation"))
    assert len(test) == 150 and not set(test) & set(validation)
    assert max(map(len, test.values())) == 3


@pytest.mark.parametrize("box", ["0,0,640,480", "0,0,one,1", "0.5,0,0.4,1"])
def test_a_box_must_be_fractions(tmp_path, box):
    file = tmp_path / "labels.csv"
    file.write_text(f"photo,subject,predicate,object,left,top,right,bottom\na,crack,in,road,{box}")
    with pytest.raises(UserError, match="line 2"):
        read_relation_labels(file)
