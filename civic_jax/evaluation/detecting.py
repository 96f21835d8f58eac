"""Runs a detector over many photos, through the feature cache."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.regions import RegionConfig
from civic_jax.checkpoints import AnyDetector
from civic_jax.detector.findings import Findings
from civic_jax.photos.reading import open_photo
from civic_jax.relations.pixels import look_at
from civic_jax.relations.scene import Look, Scene


def detect(
    detector: AnyDetector, cache: FeatureCache, images: Iterable[Image.Image]
) -> list[Findings]:
    """`cache` is that of the detector's features."""
    return [detector(cache.load(key)) for key in cache.add(images)]


def detect_scenes(
    detector: AnyDetector,
    cache: FeatureCache,
    photos: Sequence[bytes | Path],
    regions: RegionConfig | None,
) -> list[Scene]:
    """Each photo's objects for a MotifNet with these `regions`. Every scene has a `look`."""
    seen = look_at(map(open_photo, photos), cache)
    looks = look_at(map(open_photo, photos), cache.beside(regions.trunk)) if regions else seen
    return [_scene(detector(one.load()), look) for one, look in zip(seen, looks, strict=True)]


def _scene(findings: Findings, look: Look) -> Scene:
    return dataclasses.replace(findings.scene(*look.size), look=look)
