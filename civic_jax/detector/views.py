"""Training views of labelled photos.

A photo's source nearly gives away its class. These views take that short cut away: the same scene
without its issue, and issues beside scenes from other sources.
"""

import collections
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import area, intersection
from civic_jax.photos.painting import boxes_elsewhere, paint_out, pixel_box
from civic_jax.photos.reading import open_photo

Boxes = Float[np.ndarray, "objects 4"]
_WHOLE = np.array([0, 0, 1, 1], np.float32)
_VIEWS_PER_CLASS = 200
_MOST_CROPS = 4
_MOSAIC_SIZE = 480


class Tile(NamedTuple):
    """A region of a view, the photo it was cut from, and whether its issues were removed."""

    region: Float[np.ndarray, " 4"]
    photo: LabelledPhoto
    issue_free: bool = False


class View(NamedTuple):
    """An image to train on. `unboxed` are classes that are in it at an unknown place."""

    image: Image.Image
    labels: tuple[str, ...]
    boxes: Boxes
    tiles: tuple[Tile, ...]
    unboxed: frozenset[str] = frozenset()


def training_views(photos: Sequence[LabelledPhoto]) -> Iterator[View]:
    """A photo's views depend on its name and not on a run's seed, so runs share their features."""
    counts = collections.Counter(label for photo in photos for label in set(photo.labels))
    boxed = [photo for photo in photos if photo.is_boxed]
    for photo in photos:
        whole, random = _whole(photo), _generators(photo)
        yield whole
        if not photo.is_boxed:
            continue
        rarest = min(counts[label] for label in photo.labels)
        for index in range(np.clip(round(_VIEWS_PER_CLASS / rarest), 1, _MOST_CROPS)):
            yield _varied(_crop_round_an_issue(whole, random[index]), random[index])
        if without := _without_issues(whole, random[-1]):
            yield without
        if random[-2].random() < 0.3:
            others = [boxed[index] for index in random[-2].integers(len(boxed), size=3)]
            yield _mosaic([photo, *others], random[-2])


def blank_views() -> Iterator[View]:
    """Flat colours, gradients and noise, which show no issue of any class."""
    random = np.random.default_rng(0)
    images = [Image.new("RGB", (64, 64), (grey,) * 3) for grey in (0, 128, 255)]
    for side in (1, 1, 2, 2, 3, 8, 32, 128, 400):
        noise = random.integers(256, size=(side, side, 3), dtype=np.uint8)
        images.append(Image.fromarray(noise).resize((400, 400)))
    return (View(image, (), np.zeros((0, 4), np.float32), ()) for image in images)


def issue_free_views(photos: Sequence[LabelledPhoto]) -> Iterator[View]:
    """Each photo without its issues, where that can be had."""
    wholes = (_whole(photo) for photo in photos if photo.is_boxed)
    return filter(None, (_without_issues(x, _generators(x.tiles[0].photo)[-1]) for x in wholes))


def _generators(photo: LabelledPhoto) -> list[np.random.Generator]:
    name = zlib.crc32(photo.name.encode(errors="replace"))
    return [np.random.default_rng([name, index]) for index in range(_MOST_CROPS + 2)]


def _whole(photo: LabelledPhoto) -> View:
    image, unboxed = open_photo(photo.photo).image, photo.present - set(photo.labels)
    return View(image, photo.labels, photo.boxes, (Tile(_WHOLE, photo),), unboxed)


def _window(random: np.random.Generator, least: float, most: float) -> np.ndarray:
    size = np.minimum(random.uniform(least, most) * np.exp(random.uniform(-0.2, 0.2, 2)), 1)
    start = random.uniform(0, 1 - size)
    return np.concatenate([start, start + size])


def _cropped(view: View, window: np.ndarray) -> View:
    start, size = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
    kept = np.flatnonzero(intersection(view.boxes, window) > 0.15 * area(view.boxes))
    return view._replace(
        image=view.image.crop(pixel_box(window, view.image.size)),
        labels=tuple(view.labels[index] for index in kept),
        boxes=np.clip((view.boxes[kept] - start) / size, 0, 1).astype(np.float32),
    )


def _crop_round_an_issue(view: View, random: np.random.Generator, least: float = 0.45) -> View:
    box = view.boxes[random.integers(len(view.boxes))]
    for _ in range(20):
        window = _window(random, least, 1)
        if intersection(box, window) > 0.85 * area(box):
            return _cropped(view, window)
    return view


def _varied(view: View, random: np.random.Generator) -> View:
    """Mirrored, in other light, at times blurred, and at times painted where there is no issue."""
    image = view.image
    if random.random() < 0.3:
        image = _painted(image, boxes_elsewhere(view.boxes, random), random)
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhance(image).enhance(float(np.exp(random.uniform(-0.45, 0.35))))
    if random.random() < 0.15:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.2)))
    boxes = view.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
    return view._replace(image=ImageOps.mirror(image), boxes=boxes.astype(np.float32))


def _painted(image: Image.Image, boxes: Boxes, random: np.random.Generator) -> Image.Image:
    """Filled with a smear of the photo's colours, unlike the flat paint of the evaluation."""
    coarse = image.resize((int(random.integers(2, 7)),) * 2, Image.Resampling.BOX)
    return paint_out(image, boxes, ImageOps.mirror(coarse).resize(image.size))


def _without_issues(view: View, random: np.random.Generator) -> View | None:
    """A crop that avoids every box, or else the photo with its boxes painted out."""
    tile = view.tiles[0]._replace(issue_free=True)
    empty = View(view.image, (), view.boxes[:0], (tile,))
    if random.random() < 0.7:
        windows = np.array([_window(random, 0.28, 0.8) for _ in range(60)])
        free = windows[intersection(windows[:, None], view.boxes).sum(1) == 0]
        if len(free):
            return _cropped(empty, free[area(free).argmax()])
    if area(view.boxes).sum() > 0.6:
        return None
    return empty._replace(image=_painted(view.image, view.boxes, random))


def _mosaic(photos: Sequence[LabelledPhoto], random: np.random.Generator) -> View:
    """Four photos in one, which also shows their issues smaller."""
    x, y = random.uniform(0.35, 0.65, 2)
    regions = np.array([[0, 0, x, y], [x, 0, 1, y], [0, y, x, 1], [x, y, 1, 1]], np.float32)
    canvas = Image.new("RGB", (_MOSAIC_SIZE, _MOSAIC_SIZE))
    labels: tuple[str, ...] = ()
    boxes, tiles = [], []
    for photo, region in zip(photos, random.permutation(regions), strict=True):
        part = _crop_round_an_issue(_whole(photo), random, least=0.4)
        left, top, right, bottom = pixel_box(region, canvas.size)
        canvas.paste(part.image.resize((right - left, bottom - top)), (left, top))
        labels += part.labels
        boxes.append(part.boxes * np.tile(region[2:] - region[:2], 2) + np.tile(region[:2], 2))
        tiles.append(Tile(region, photo))
    return View(canvas, labels, np.concatenate(boxes), tuple(tiles))
