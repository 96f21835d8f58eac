"""Labelled sheets of imagery or of a segmenter's output, and the `.npz` that carries them."""

import dataclasses
import io
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from etils import epath

from streetgraph.archives import open_archive, save_archive

FORMAT_VERSION = 1
GROUND, ROAD, UNKNOWN = 0, 1, 2
_JPEG_QUALITY = 88


class Sheet(NamedTuple):
    """One piece of a scene.

    Attributes:
      image: a JPEG, of the ground or of the square root of a segmenter's probabilities.
      labels: a PNG of `GROUND`, `ROAD` and `UNKNOWN`.
      segments: [count, 2 ends, 2], the true centrelines as (column, row).
    """

    scene: str
    image: bytes
    labels: bytes
    segments: np.ndarray

    @classmethod
    def encode(
        cls, scene: str, image: np.ndarray, labels: np.ndarray, segments: np.ndarray
    ) -> "Sheet":
        """From an image in [0, 1]."""
        jpeg, png = io.BytesIO(), io.BytesIO()
        picture = PIL.Image.fromarray((image * 255).round().astype(np.uint8))
        picture.save(jpeg, "JPEG", quality=_JPEG_QUALITY, optimize=True)
        PIL.Image.fromarray(labels.astype(np.uint8)).save(png, "PNG")
        return cls(scene, jpeg.getvalue(), png.getvalue(), segments.astype(np.float32))

    def decode(self) -> np.ndarray:
        """[rows, columns, channels] bytes: the image's bands, then road, then known."""
        image, labels = (np.asarray(PIL.Image.open(io.BytesIO(x))) for x in self[1:3])
        return np.dstack([image, *(np.uint8(255) * x for x in (labels == ROAD, labels != UNKNOWN))])


class Stack(NamedTuple):
    """Decoded sheets, padded to one shape with unknown ground and NaN segments."""

    pixels: Any
    segments: Any


def stack_sheets(sheets: Sequence[Sheet]) -> Stack:
    with ThreadPoolExecutor() as pool:
        decoded = list(pool.map(Sheet.decode, sheets))
    pixels = np.zeros((len(sheets), *np.max([one.shape for one in decoded], axis=0)), np.uint8)
    most = max(1, *(len(sheet.segments) for sheet in sheets))
    segments = np.full((len(sheets), most, 2, 2), np.nan, np.float32)
    for row, (sheet, one) in enumerate(zip(sheets, decoded, strict=True)):
        pixels[row, : one.shape[0], : one.shape[1]] = one
        segments[row, : len(sheet.segments)] = sheet.segments
    return Stack(pixels, segments)


@dataclasses.dataclass(frozen=True)
class SheetSet:
    """A named dataset. `kind` is "imagery", or "errors" for a segmenter's output."""

    name: str
    kind: str
    metres_per_pixel: float
    splits: Mapping[str, Sequence[Sheet]]


def save_sheets(path: epath.PathLike, sheets: SheetSet) -> None:
    header = {
        "name": sheets.name,
        "kind": sheets.kind,
        "metres_per_pixel": sheets.metres_per_pixel,
        "scenes": {split: [one.scene for one in part] for split, part in sheets.splits.items()},
    }
    arrays: dict[str, Any] = {}
    for split, part in sheets.splits.items():
        for row, sheet in enumerate(part):
            arrays[f"{split}/{row}/image"] = np.frombuffer(sheet.image, np.uint8)
            arrays[f"{split}/{row}/labels"] = np.frombuffer(sheet.labels, np.uint8)
            arrays[f"{split}/{row}/segments"] = sheet.segments
    save_archive(path, FORMAT_VERSION, header, arrays)


def load_sheets(path: epath.PathLike, kind: str) -> SheetSet:
    """Reads what `save_sheets` wrote, which must be of `kind`."""
    command = "ggt errors" if kind == "errors" else "ggt prepare --imagery --export"
    with open_archive(path, FORMAT_VERSION, kind, command) as (header, arrays):
        if header["kind"] != kind:
            raise KeyError(kind)

        def read(scene: str, key: str) -> Sheet:
            image, labels = (arrays[f"{key}/{part}"].tobytes() for part in ("image", "labels"))
            return Sheet(scene, image, labels, arrays[f"{key}/segments"])

        splits = {
            split: [read(scene, f"{split}/{row}") for row, scene in enumerate(scenes)]
            for split, scenes in header["scenes"].items()
        }
        return SheetSet(header["name"], kind, header["metres_per_pixel"], splits)
