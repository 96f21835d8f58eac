"""Photos in, Civic Issue Graphs out."""

import functools
import hashlib
import logging
import os
from collections.abc import Iterable, Iterator

import jax
import numpy as np
from etils import epath
from PIL import Image

from civic_jax.backbones.features import FeatureExtractor, Towers
from civic_jax.checkpoints import load_models
from civic_jax.detector.findings import is_issue
from civic_jax.detector.model import Detector
from civic_jax.output.graphs import Graph, make_graph
from civic_jax.photos.finding import find_photos
from civic_jax.photos.reading import PhotoSource, open_photo
from civic_jax.relations.predictor import RelationPredictor
from streetgraph.errors import UserError
from streetgraph.threads import map_in_threads

_log = logging.getLogger(__name__)


class Describer:
    """The loaded models. Each of `checkpoints` replaces the shipped model of its role."""

    def __init__(
        self, checkpoints: Iterable[epath.PathLike] = (), towers: Towers | None = None
    ) -> None:
        self._models = load_models(checkpoints)
        self._detector = Detector.from_weights(self._models.detector)
        self._extract = FeatureExtractor(self._detector.features, towers or Towers())
        self._relate = RelationPredictor(self._models.relations)
        issues = set(filter(is_issue, self._detector.trained_classes))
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
        file = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
        try:
            opened = open_photo(photo)
        except UserError as error:
            return {"file": file, "error": str(error)}
        findings = self._detector(self._extract(opened.image))
        (relations,) = self._relate([findings.scene(opened.width, opened.height)])
        return make_graph(file, opened, findings, relations)

    def stream(self, photos: Iterable[PhotoSource]) -> Iterator[Graph]:
        """The graphs in order, each as soon as it is ready."""
        return map_in_threads(self, photos)


def describe(
    photos: PhotoSource | Iterable[PhotoSource], checkpoints: Iterable[epath.PathLike] = ()
) -> list[Graph]:
    """One graph for each photo. A photo is a path, a file's bytes, a PIL image or a uint8 array.

    A folder stands for all the photos under it. To use checkpoints many times, keep a `Describer`.
    """
    single = (str, os.PathLike, bytes, Image.Image, np.ndarray)
    sources: list[PhotoSource] = []
    for photo in [photos] if isinstance(photos, single) else photos:
        sources += find_photos([photo]) if isinstance(photo, str | os.PathLike) else [photo]
    chosen = [checkpoints] if isinstance(checkpoints, str | os.PathLike) else list(checkpoints)
    return list((Describer(chosen) if chosen else _shipped()).stream(sources))


@functools.cache
def _shipped() -> Describer:
    return Describer()
