"""COCO JSON, including the civic paper's own release."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.records import Annotation, Box, Skipped
from civic_jax.tables import read_json
from streetgraph.errors import UserError

# The release's boxes are measured on photos scaled to this longest side, whatever size it states.
_RELEASE_LONGEST_SIDE = 1024


class CocoFile(NamedTuple):
    path: Path
    content: dict[str, Any]


def open_coco(path: Path) -> CocoFile | None:
    """None for a JSON file of another kind."""
    content = read_json(path)
    is_coco = isinstance(content, dict) and {"images", "annotations"} <= content.keys()
    return CocoFile(path, content) if is_coco else None


def read_coco(file: CocoFile, photos: PhotoIndex, skipped: Skipped) -> Iterator[Annotation]:
    """One annotation for each image."""
    try:
        yield from _annotations(file.content, file.path, photos, skipped)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{file.path} is not COCO ({error!r}): it needs categories, images with a file_name, "
            "and annotations with a bbox of four numbers"
        ) from error


def _annotations(
    content: dict[str, Any], file: Path, photos: PhotoIndex, skipped: Skipped
) -> Iterator[Annotation]:
    names = {str(category["id"]): str(category["name"] or "") for category in content["categories"]}
    is_release = names.get("1") == "__background__" and names.get("152") == "crack"
    objects: dict[str, list[tuple[str, Box | None]]] = collections.defaultdict(list)
    for one in content["annotations"]:
        left, top, width, height = map(float, one["bbox"] or [0] * 4)
        box = (left, top, left + width, top + height)
        objects[str(one["image_id"])].append((names[str(one["category_id"])], box))
    # The release lists Visual Genome's 150 classes too, and labels none of them.
    used = (name for listed in objects.values() for name, _ in listed)
    classes = frozenset(used if is_release else names.values())
    for image in content["images"]:
        frame = None
        if image.get("width") and image.get("height"):
            width, height = float(image["width"]), float(image["height"])
            scale = _RELEASE_LONGEST_SIDE / max(width, height) if is_release else 1
            frame = (width * scale, height * scale)
        photo = photos.find(image["file_name"], file)
        yield Annotation(photo, objects.pop(str(image["id"]), []), frame, classes)
    skipped["boxes of unlisted images"] += sum(map(len, objects.values()))
