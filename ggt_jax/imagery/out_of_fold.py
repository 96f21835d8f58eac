"""Real segmentation errors: each segmenter's output on the scenes that it was not trained on."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import PIL.Image
from etils import epath

from ggt_jax.imagery.segmenter import ROLE
from ggt_jax.imagery.segmenting import build_segmenter, segmenter_of
from ggt_jax.imagery.sheets import UNKNOWN, Sheet, SheetSet, stack_sheets
from ggt_jax.imagery.task import held_out_scenes
from ggt_jax.imagery.weathering import weather
from streetgraph.errors import UserError
from streetgraph.weights import load_by_role

# Fine enough that a turned crop at 2 m is as sharp as a mask reduced to 2 m.
_REDUCTION = 1.5
_Seen = tuple[Sheet, np.ndarray, np.ndarray]


def out_of_fold(imagery: SheetSet, checkpoints: Iterable[epath.PathLike], views: int) -> SheetSet:
    """Each unseen training sheet in `views` lights, and each validation sheet as it is."""
    splits: dict[str, list[Sheet]] = {"train": [], "validation": []}
    for seed, path in enumerate(checkpoints):
        weights = load_by_role([path], {ROLE: path})[ROLE]
        model = build_segmenter(weights.spec.config)
        unseen = held_out_scenes(imagery, model.config)
        if not unseen:
            raise UserError(f"{path} saw every scene: train it with --set=folds=N --set=fold=K")
        read = segmenter_of(weights)
        held_out = [sheet for sheet in imagery.splits["train"] if sheet.scene in unseen]
        with ThreadPoolExecutor() as pool:
            splits["train"] += pool.map(_encode, _look(read, held_out, views, seed))
            if model.config.fold == 0:
                seen = _look(read, imagery.splits["validation"], 1, seed)
                splits["validation"] += pool.map(_encode, seen)
    if not splits["validation"]:
        raise UserError("no checkpoint is of fold 0, which reads the validation scenes: add it")
    digest = hashlib.sha256(b"".join(sheet.image for sheet in splits["train"])).hexdigest()[:12]
    return SheetSet(f"errors/{digest}", "errors", imagery.metres_per_pixel * _REDUCTION, splits)


def _look(
    read: Callable[[Any], np.ndarray], sheets: Sequence[Sheet], views: int, seed: int
) -> Iterator[_Seen]:
    for row, (sheet, pixels) in enumerate(zip(sheets, stack_sheets(sheets).pixels, strict=True)):
        side = max(pixels.shape[:2])
        pixels = np.pad(pixels, [(0, side - length) for length in pixels.shape[:2]] + [(0, 0)])
        for view in range(views):
            turned = np.rot90(pixels, view + seed) / np.float32(255)
            picture = turned[..., :3]
            if view:
                key = jax.random.fold_in(jax.random.key(seed), row * views + view)
                picture = jax.jit(weather)(picture, turned[..., -1], key)
            yield sheet, np.rot90(read(picture), -view - seed), pixels[..., -1]


def _encode(seen: _Seen) -> Sheet:
    sheet, chances, known = seen
    side = int(len(known) / _REDUCTION)

    def reduce(image: np.ndarray) -> np.ndarray:
        box = (0, 0, side * _REDUCTION, side * _REDUCTION)
        picture = PIL.Image.fromarray(np.ascontiguousarray(image, np.float32))
        return np.asarray(picture.resize((side, side), PIL.Image.Resampling.HAMMING, box))

    # The square root keeps faint roads clear of JPEG's noise.
    image = np.sqrt(reduce(chances * (known > 0)).clip(0, 1))
    labels = np.where(reduce(known) > 128, 0, UNKNOWN)
    return Sheet.encode(sheet.scene, image, labels, sheet.segments / _REDUCTION)
