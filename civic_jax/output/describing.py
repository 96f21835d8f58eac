"""Photos in, Civic Issue Graphs out."""

import dataclasses
import functools
import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np
from etils import epath
from PIL import Image

from civic_jax.backbones.features import Towers, photos_per_batch
from civic_jax.checkpoints import load_models, open_detector
from civic_jax.detector.findings import is_issue
from civic_jax.output.graphs import Graph, make_graph
from civic_jax.photos.finding import find_photos
from civic_jax.photos.reading import Photo, PhotoSource, open_photo
from civic_jax.relations.predictor import RelationPredictor
from civic_jax.relations.scene import Look
from streetgraph.batching import in_groups
from streetgraph.errors import UserError
from streetgraph.threads import WORKERS, map_in_threads

_log = logging.getLogger(__name__)


class Describer:
    """The loaded models. Each of `checkpoints` replaces the shipped model of its role.

    Attributes:
      batch_size: how many photos the devices take at once.
      workers: how many batches in flight keep them busy.
      issues: the names of the issues that it can report.
    """

    def __init__(
        self, checkpoints: Iterable[epath.PathLike] = (), towers: Towers | None = None
    ) -> None:
        self._models = load_models(checkpoints)
        self._detector = open_detector(self._models.detector)
        self._extract = self._detector.features.extractor(towers or Towers())
        self._relate = RelationPredictor(self._models.relations)
        regions = self._relate.config.regions
        needs_its_own = regions and regions.trunk != self._detector.features
        self._look = (
            regions.trunk.extractor(towers or Towers()) if regions and needs_its_own else None
        )
        issues = set(filter(is_issue, self._detector.trained_classes))
        self.issues = sorted(set(filter(is_issue, self._detector.classes)))
        self.batch_size, self.workers = photos_per_batch(), WORKERS
        if unrelated := ", ".join(sorted(issues - self._relate.subjects)):
            _log.warning("%s will have no relations: see `civic adapt --help`", unrelated)

    @property
    def fingerprint(self) -> str:
        """Differs between any two sets of weights."""
        digest = hashlib.sha256()
        for weights in self._models:
            digest.update(repr(weights.spec).encode())
            for array in jax.tree.leaves(weights.variables):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def __call__(self, photo: PhotoSource) -> Graph:
        """One photo's graph, or its `file` and `error`. Several threads may call this at once."""
        return self.batch([photo])[0]

    def batch(self, photos: Sequence[PhotoSource]) -> list[Graph]:
        """As calling it on each photo, with up to `batch_size` of them on the devices at once."""
        files = [os.fspath(one) if isinstance(one, str | os.PathLike) else None for one in photos]
        graphs: dict[int, Graph] = {}
        opened: dict[int, Photo] = {}
        for index, photo in enumerate(photos):
            try:
                opened[index] = open_photo(photo)
            except UserError as error:
                graphs[index] = {"file": files[index], "error": str(error)}
        images = [one.image for one in opened.values()]
        features = self._extract.batch(images) if images else []
        looks = self._look.batch(images) if self._look and images else features
        for place, (index, one) in enumerate(opened.items()):
            findings, size = (
                self._detector(jax.device_put(features[place])),
                (one.width, one.height),
            )
            look = Look(functools.partial(looks.__getitem__, place), size)
            (relations,) = self._relate([dataclasses.replace(findings.scene(*size), look=look)])
            graphs[index] = make_graph(files[index], one, findings, relations)
        return [graphs[index] for index in range(len(photos))]

    def stream(self, photos: Iterable[PhotoSource]) -> Iterator[Graph]:
        """The graphs in order, each as soon as its batch is ready."""
        for graphs in map_in_threads(self.batch, in_groups(photos, self.batch_size), self.workers):
            yield from graphs


def describe(
    photos: PhotoSource | Iterable[PhotoSource], checkpoints: Iterable[epath.PathLike] = ()
) -> list[Graph]:
    """One graph for each photo. A photo is a path, a file's bytes, a PIL image or a uint8 array.

    A folder stands for all the photos under it. To use checkpoints many times, keep a `Describer`.
    """
    single = (str, os.PathLike, bytes, Image.Image, np.ndarray, Photo)
    sources: list[PhotoSource] = []
    for photo in [photos] if isinstance(photos, single) else photos:
        sources += find_photos([photo]) if isinstance(photo, str | os.PathLike) else [photo]
    chosen = [checkpoints] if isinstance(checkpoints, str | os.PathLike) else list(checkpoints)
    return list((Describer(chosen) if chosen else _shipped()).stream(sources))


@functools.cache
def _shipped() -> Describer:
    return Describer()
