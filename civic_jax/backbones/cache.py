"""Features on disk, one file for each distinct image, so that the towers see it only once."""

import functools
import hashlib
import itertools
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import safetensors.numpy
import tqdm
from etils import epath
from PIL import Image

from civic_jax.backbones.features import Towers, photos_per_batch
from streetgraph.atomic import write_atomically
from streetgraph.batching import in_groups
from streetgraph.threads import map_in_threads


class Backbone(Protocol):
    """A `FeatureConfig` or a `VggConfig`. Its extractor's `batch` gives a `record` for a photo."""

    record: ClassVar[Any]

    def extractor(self, towers: Towers) -> Any: ...


Config = TypeVar("Config", bound=Backbone)


class FeatureCache(Generic[Config]):
    """Files are named by their pixels and by the towers, so runs and datasets can share them."""

    def __init__(self, folder: epath.PathLike, config: Config, towers: Towers) -> None:
        self.config, self.towers = config, towers
        settings = hashlib.sha256(repr((config, towers)).encode()).hexdigest()[:12]
        self._folder = epath.Path(folder, settings)

    @functools.cached_property
    def _extract(self) -> Any:
        return self.config.extractor(self.towers)

    def beside(self, config: Backbone) -> "FeatureCache":
        """The cache in the same folder for other features."""
        return FeatureCache(self._folder.parent, config, self.towers)

    def add(self, images: Iterable[Image.Image], total: int | None = None) -> list[str]:
        """Computes the features that are missing. Returns each image's key."""
        batches = in_groups(images, photos_per_batch())
        keys = itertools.chain.from_iterable(map_in_threads(self._add, batches))
        return list(tqdm.tqdm(keys, "features", total, unit="photo", disable=None, leave=False))

    def load(self, key: str) -> Any:
        return self.config.record(**safetensors.numpy.load((self._folder / key).read_bytes()))

    def _add(self, images: list[Image.Image]) -> list[str]:
        keys = [_key(image) for image in images]
        pairs = zip(keys, images, strict=True)
        if missing := {key: image for key, image in pairs if not (self._folder / key).exists()}:
            computed = self._extract.batch(list(missing.values()))
            for key, features in zip(missing, computed, strict=True):
                write_atomically(self._folder / key, safetensors.numpy.save(features._asdict()))
        return keys


def _key(image: Image.Image) -> str:
    digest = hashlib.sha1(repr(image.size).encode() + image.tobytes(), usedforsecurity=False)
    return f"{digest.hexdigest()}.safetensors"
