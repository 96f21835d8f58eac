"""Visual Relationship Detection (Lu et al. 2016) in its native JSON files."""

import collections
from collections.abc import Iterator
from pathlib import Path

from civic_jax.scene_graphs.graph import GraphDraft, SceneGraph, split_by_name
from civic_jax.tables import read_json

ANNOTATIONS = ("annotations_train.json", "annotations_test.json")


def read_vrd(files: list[Path], skipped: collections.Counter[str]) -> Iterator[SceneGraph]:
    """The graphs of annotation files that lie beside `objects.json` and `predicates.json`."""
    for file in files:
        classes = read_json(file.with_name("objects.json"))
        predicates = read_json(file.with_name("predicates.json"))
        for name, relations in read_json(file).items():
            draft = GraphDraft(skipped)
            for relation in relations:
                keys = []
                for end in (relation["subject"], relation["object"]):
                    top, bottom, left, right = end["bbox"]
                    label, box = classes[end["category"]], (left, top, right, bottom)
                    keys.append((label, box))
                    draft.add_object(keys[-1], label, box)
                draft.add_relation(keys[0], predicates[relation["predicate"]], keys[1])
            is_test = file.name == ANNOTATIONS[1]
            yield draft.finish(name, "test" if is_test else split_by_name(name, has_test=True))
