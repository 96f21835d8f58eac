"""Writes street photos with model-labelled relations as native Visual Genome files.

usage: python benchmarks/civic_street_graphs.py DATA_DIR OUTPUT

DATA_DIR holds the issue photos of `civic prepare`. A training photo gets the shipped models' two
best relations. Validation and test photos get those of relation_labels/, which no relation model
had a part in, with the largest of their source's boxes for the issue.
"""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from civic_issues.loading import load_labelled_photos
from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.features import Towers
from civic_jax.boxes import area
from civic_jax.checkpoints import load_models, open_detector
from civic_jax.evaluation.detecting import detect_scenes
from civic_jax.photos.reading import open_photo
from civic_jax.relations.labels import read_relation_labels
from civic_jax.relations.predictor import RelationPredictor
from civic_jax.scene_graphs.graph import split_by_name

Thing = tuple[str, np.ndarray]
Labelled = Iterator[tuple[LabelledPhoto, list[tuple[Thing, str, Thing]]]]


def from_the_shipped_models(data_dir: Path) -> Labelled:
    weights, photos = load_models([]), load_labelled_photos(data_dir, None, "train")
    detector = open_detector(weights.detector)
    cache = FeatureCache(data_dir / "features", detector.features, Towers())
    scenes = detect_scenes(detector, cache, [one.photo for one in photos], None)
    best = RelationPredictor(weights.relations)(scenes, top=2)
    for photo, scene, relations in zip(photos, scenes, best, strict=True):
        things = list(zip(scene.labels, scene.boxes, strict=True))
        yield photo, [(things[x.subject], x.predicate, things[x.object]) for x in relations]


def from_the_labels(data_dir: Path, split: str) -> Labelled:
    labels = read_relation_labels(Path(__file__).parent / "relation_labels" / f"{split}.csv")
    for photo in load_labelled_photos(data_dir, None, split):
        opened, relations = open_photo(photo.photo), []
        frame = (opened.width, opened.height) * 2
        for (subject, predicate, object_), box in labels.get(photo.name, []):
            if len(issues := photo.boxes_of(subject)):
                issue = issues[area(issues).argmax()]
                relations.append(((subject, issue * frame), predicate, (object_, box * frame)))
        yield photo, relations


def native(thing: Thing, numbers: dict[Any, int]) -> dict[str, Any]:
    name, (left, top, right, bottom) = thing[0], thing[1].round().astype(int).tolist()
    number = numbers.setdefault((name, left, top, right, bottom), len(numbers))
    return {
        "object_id": number,
        "name": name,
        "x": left,
        "y": top,
        "w": right - left,
        "h": bottom - top,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data_dir", "output"):
        parser.add_argument(name, type=Path)
    options, records = parser.parse_args(), []
    options.output.mkdir(parents=True)
    splits = {x: from_the_labels(options.data_dir, x) for x in ("validation", "test")}
    numbers = itertools.count()
    for split, labelled in {"train": from_the_shipped_models(options.data_dir), **splits}.items():
        for photo, relations in (one for one in labelled if one[1]):
            # A Visual Genome image's split follows from its number.
            image = next(x for x in numbers if split_by_name(f"{x}.jpg", has_test=False) == split)
            (options.output / f"{image}.jpg").write_bytes(photo.photo)
            things: dict[Any, int] = {}
            listed = [
                {"subject": native(s, things), "predicate": predicate, "object": native(o, things)}
                for s, predicate, o in relations
            ]
            records.append({"image_id": image, "relationships": listed})
    (options.output / "relationships.json").write_text(json.dumps(records))


if __name__ == "__main__":
    main()
