"""A photo's scene graph, and how the readers put one together."""

import collections
import dataclasses
import zlib
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from civic_jax.relations.scene import Look
from civic_jax.vocabulary import plain_name

Box = tuple[float, float, float, float]


class Edge(NamedTuple):
    """A labelled relation. `subject` and `object` index the graph's objects."""

    subject: int
    predicate: str
    object: int


@dataclasses.dataclass(frozen=True)
class SceneGraph:
    """Objects and relations as their source names them. Boxes are (left, top, right, bottom)."""

    name: str
    labels: tuple[str, ...]
    boxes: Float[np.ndarray, "objects 4"]
    relations: tuple[Edge, ...]
    split: str
    photo: Path | None = None
    look: Look | None = None


class GraphDraft:
    """Collects one graph. Sources repeat an object in each of its relations; a key joins them."""

    def __init__(self, skipped: collections.Counter[str]) -> None:
        self._skipped = skipped
        self._objects: dict[Hashable, tuple[str, Box]] = {}
        self._relations: dict[tuple[Hashable, str, Hashable], None] = {}

    def add_object(self, key: Hashable, label: str, box: Box) -> None:
        left, top, right, bottom = map(float, box)
        if right > left and bottom > top:
            self._objects.setdefault(key, (plain_name(label), (left, top, right, bottom)))
        else:
            self._skipped["empty boxes"] += 1

    def add_relation(self, subject: Hashable, predicate: str, object_: Hashable) -> None:
        if subject != object_ and subject in self._objects and object_ in self._objects:
            self._relations[subject, plain_name(predicate), object_] = None
        else:
            self._skipped["relations without two boxes"] += 1

    def finish(self, name: str, split: str) -> SceneGraph:
        index = {key: place for place, key in enumerate(self._objects)}
        labels = tuple(label for label, _ in self._objects.values())
        boxes = np.array([box for _, box in self._objects.values()], np.float32).reshape(-1, 4)
        edges = tuple(Edge(index[s], predicate, index[o]) for s, predicate, o in self._relations)
        return SceneGraph(name, labels, boxes, edges, split)


def split_by_name(name: str, *, has_test: bool) -> str:
    """A tenth for validation, and a tenth for test unless the source has its own."""
    tenth = zlib.crc32(name.encode()) % 10
    return "validation" if tenth == 0 else "test" if tenth == 1 and not has_test else "train"
