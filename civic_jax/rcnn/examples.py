"""Training examples from sources that label different classes, re-sampled as in section 6.1.2."""

import collections
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.detector.findings import Findings
from civic_jax.rcnn.losses import Truth
from civic_jax.relations.scene import Look
from civic_jax.scene_graphs.graph import SceneGraph
from civic_jax.vocabulary import CONTEXT_CLASSES, canonical_class

_MOST_BOXES = 32
# A context class that another detector scores between these is neither taught nor denied.
_SURELY_ABSENT, _SURELY_THERE = 0.2, 0.5


class Example(NamedTuple):
    """A photo's features, its boxes as fractions, and the classes fully boxed."""

    look: Look
    labels: tuple[str, ...]
    boxes: Float[np.ndarray, "objects 4"]
    known: frozenset[str]

    @classmethod
    def of_photo(cls, photo: LabelledPhoto, look: Look) -> Self:
        unboxed = photo.present - set(photo.labels)
        return cls(look, photo.labels, photo.boxes, photo.labelled_classes - unboxed)

    @classmethod
    def of_graph(cls, graph: SceneGraph) -> Self:
        """Only its context classes: a scene graph seldom boxes an issue."""
        assert graph.look
        labels = tuple(map(canonical_class, graph.labels))
        boxes = (graph.boxes / (graph.look.size * 2)).clip(0, 1)
        return cls(graph.look, labels, boxes, frozenset(CONTEXT_CLASSES)).only(CONTEXT_CLASSES)

    def with_context(self, findings: Findings) -> Self:
        """Adds another detector's boxes of the context classes that the source did not label."""
        labels, boxes, known = list(self.labels), list(self.boxes), set(self.known)
        for name in (one for one in CONTEXT_CLASSES if one not in self.known):
            candidates = findings.candidates.get(name, [])
            sure = [one.box for one in candidates if one.score >= _SURELY_THERE]
            labels, boxes = labels + [name] * len(sure), boxes + sure
            if sure or all(one.score < _SURELY_ABSENT for one in candidates):
                known.add(name)
        return type(self)(self.look, tuple(labels), np.reshape(boxes, (-1, 4)), frozenset(known))

    def only(self, classes: Collection[str]) -> Self:
        """As if the source had not labelled the other classes that it has boxes of."""
        kept = [index for index, label in enumerate(self.labels) if label in classes]
        known = self.known - (set(self.labels) - set(classes))
        return type(self)(self.look, tuple(self.labels[i] for i in kept), self.boxes[kept], known)

    def truth(self, classes: Sequence[str]) -> Truth:
        indices = [classes.index(label) for label in self.labels[:_MOST_BOXES]]
        boxes, labels = np.zeros((_MOST_BOXES, 4), np.float32), np.full(_MOST_BOXES, -1, np.int32)
        boxes[: len(indices)], labels[: len(indices)] = self.boxes[:_MOST_BOXES], indices
        known = self.known - set(self.labels[_MOST_BOXES:])
        return Truth(boxes, labels, np.array([name in known for name in classes]))


def resample(examples: Sequence[Example], least: int, most: int, seed: int) -> list[Example]:
    """Repeats and leaves out photos until every class has from `least` to `most` boxes.

    Classes share photos, so each draws its own: a copy of a photo teaches only the classes that
    drew it. A class can pass a limit by less than the boxes of one photo.
    """
    shuffled = [examples[i] for i in np.random.default_rng(seed).permutation(len(examples))]
    copies = collections.defaultdict(set)
    for name, count in collections.Counter(x for one in shuffled for x in one.labels).items():
        showing = [index for index, one in enumerate(shuffled) if name in one.labels]
        wanted = min(max(count, least), most)
        for draw, index in enumerate(itertools.cycle(showing)):
            if wanted <= 0:
                break
            copies[index, draw // len(showing)].add(name)
            wanted -= shuffled[index].labels.count(name)
    drawn = [shuffled[index].only(names) for (index, _), names in sorted(copies.items())]
    return drawn + [one for one in shuffled if not one.labels and one.known]
