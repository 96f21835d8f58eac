"""CGCls and CGGen (section 6.2) against labelled triples, beside a rule without a model."""

import collections
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import iou
from civic_jax.relations.labels import AcceptableRelation
from civic_jax.relations.scene import Relation, Scene
from civic_jax.vocabulary import Triple

_WHOLE_PHOTO = np.array([0.0, 0.0, 1.0, 1.0])
_DEPTHS = (1, 3, 5)


class Verdict(NamedTuple):
    """Whether a relation describes the photo's issue, and whether its boxes are good as well."""

    cgcls: bool
    cggen: bool


def precision_and_recall(photos: Collection[Sequence[Verdict]]) -> dict[str, dict[str, float]]:
    """Table 4, from each photo's verdicts, best first. A missing relation is a wrong one.

    Recall is the paper's: the share of photos with a right relation among the first k.
    """
    results: dict[str, dict[str, float]] = {}
    for column, task in enumerate(Verdict._fields):
        right = {k: np.array([sum(x[column] for x in one[:k]) for one in photos]) for k in _DEPTHS}
        results[task] = {f"precision_at_{k}": float(right[k].mean() / k) for k in _DEPTHS}
        results[task] |= {f"recall_at_{k}": float((right[k] > 0).mean()) for k in _DEPTHS}
    return results


class Answer(NamedTuple):
    """A relation, with boxes as fractions of the photo."""

    triple: Triple
    issue_box: Float[np.ndarray, " 4"]
    context_box: Float[np.ndarray, " 4"]


@dataclasses.dataclass(frozen=True)
class Case:
    """A labelled photo and its detections, whose boxes are fractions of the photo."""

    photo: LabelledPhoto
    acceptable: Sequence[AcceptableRelation]
    scene: Scene

    def model_answer(self, relation: Relation) -> Answer:
        (subject, predicate, object_, _), labels = relation, self.scene.labels
        triple = Triple(labels[subject], predicate, labels[object_])
        return Answer(triple, self.scene.boxes[subject], self.scene.boxes[object_])

    def rule_answer(self, counts: Mapping[Triple, int]) -> Answer | None:
        """The top issue with its most frequent triple; an undetected context is the whole photo."""
        scene = self.scene
        ranked = np.argsort(-scene.scores, kind="stable")
        issue = next((index for index in ranked if scene.is_issue[index]), None)
        triples = [
            one for one in counts if issue is not None and one.subject == scene.labels[issue]
        ]
        if not triples:
            return None
        triple = max(triples, key=counts.__getitem__)
        boxes = (scene.boxes[index] for index in ranked if scene.labels[index] == triple.object)
        return Answer(triple, scene.boxes[issue], next(boxes, _WHOLE_PHOTO))

    def judge(self, answer: Answer | None) -> Verdict:
        """CGCls: the triple is acceptable. CGGen: both its boxes also have an IoU of a half."""
        if answer is None:
            return Verdict(False, False)
        contexts = [one.context_box for one in self.acceptable if one.triple == answer.triple]
        issues = self.photo.boxes_of(answer.triple.subject)
        has_issue = any(iou(box, answer.issue_box) >= 0.5 for box in issues)
        has_context = any(iou(box, answer.context_box) >= 0.5 for box in contexts)
        return Verdict(bool(contexts), has_issue and has_context)


def score_relations(
    cases: Sequence[Case],
    relations: Sequence[Sequence[Relation]],
    complaints: Mapping[Triple, int],
) -> dict[str, Any]:
    """The model's scores, and the rule's with two sources of "most frequent".

    `rule_from_labels` counts the very labels that it is scored on, so it is the best such rule.
    """
    labelled = collections.Counter(one.triple for case in cases for one in case.acceptable)
    ranked = [list(map(case.model_answer, one)) for case, one in zip(cases, relations, strict=True)]
    verdicts = [list(map(case.judge, one)) for case, one in zip(cases, ranked, strict=True)]
    answers = {
        "model": [one[0] if one else None for one in ranked],
        "rule_from_complaints": [case.rule_answer(complaints) for case in cases],
        "rule_from_labels": [case.rule_answer(labelled) for case in cases],
    }
    firsts = {name: _scores(cases, x) for name, x in answers.items()}
    return {"photos": len(cases), **firsts, "model_over_photos": precision_and_recall(verdicts)}


def _scores(cases: Sequence[Case], answers: Sequence[Answer | None]) -> dict[str, Any]:
    """Means over classes. A photo's class is the subject of its first label."""
    verdicts = collections.defaultdict(list)
    for case, answer in zip(cases, answers, strict=True):
        verdicts[case.acceptable[0].triple.subject].append(case.judge(answer))
    means = {name: np.mean(listed, axis=0) for name, listed in verdicts.items()}

    def named(pair: np.ndarray) -> dict[str, float]:
        return {"cgcls_at_1": float(pair[0]), "cggen_at_1": float(pair[1])}

    overall = named(np.mean(list(means.values()), axis=0))
    return {**overall, "classes": {name: named(pair) for name, pair in means.items()}}
