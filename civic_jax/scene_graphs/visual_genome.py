"""Visual Genome (Krishna et al. 2017) in its native JSON files."""

import collections
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from civic_jax.scene_graphs.graph import GraphDraft, SceneGraph, split_by_name
from civic_jax.tables import read_json

# Each of these holds the relations; a folder is read through the first that it has.
ANNOTATIONS = ("relationships.json", "scene_graphs.json", "region_graphs.json")


def read_visual_genome(file: Path, skipped: collections.Counter[str]) -> Iterator[SceneGraph]:
    """The graphs of one file. An `objects.json` beside it adds the objects in no relation."""
    objects_file = file.with_name("objects.json")
    listed = read_json(objects_file) if objects_file.exists() else []
    objects_of = {record.get("image_id"): record["objects"] for record in listed}
    for record in read_json(file):
        if "image_id" not in record:
            skipped["records without an image_id"] += 1
            continue
        parts = record.get("regions", [record])
        relations = [relation for part in parts for relation in part["relationships"]]
        objects = [
            *objects_of.get(record["image_id"], []),
            *(one for part in parts for one in part.get("objects", [])),
            *(one[end] for one in relations for end in ("subject", "object") if end in one),
        ]
        merged_into = {
            old: one["object_id"] for one in objects for old in one.get("merged_object_ids", [])
        }
        draft = GraphDraft(skipped)
        for one in objects:
            label = one["name"] if "name" in one else one["names"][0]
            box = (one["x"], one["y"], one["x"] + one["w"], one["y"] + one["h"])
            draft.add_object(merged_into.get(one["object_id"], one["object_id"]), label, box)
        for relation in relations:
            subject, object_ = (
                _end_id(relation, end, merged_into) for end in ("subject", "object")
            )
            draft.add_relation(subject, relation["predicate"], object_)
        name = f"{record['image_id']}.jpg"
        yield draft.finish(name, split_by_name(name, has_test=False))


def _end_id(relation: Mapping[str, Any], end: str, merged_into: Mapping[int, int]) -> int:
    identifier = relation[end]["object_id"] if end in relation else relation[f"{end}_id"]
    return merged_into.get(identifier, identifier)
