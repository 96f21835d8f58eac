"""YOLO text labels, as boxes or polygons, with class names in data.yaml or classes.txt."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.records import Annotation, Box, Skipped
from civic_jax.tables import read_text
from streetgraph.errors import UserError

NAME_LISTS = ("classes.txt", "obj.names")


def read_yolo(file: Path, photos: PhotoIndex, skipped: Skipped) -> Iterator[Annotation]:
    """One annotation for each photo. As in YOLO, a photo without a label file shows nothing."""
    names = _class_names(file)
    labels = {path.with_suffix(""): path for path in photos.folder.rglob("*.[tT][xX][tT]")}
    for photo in photos.photos:
        parts = photo.relative_to(photos.folder).with_suffix("").parts
        mirrored = ["labels" if part.lower() == "images" else part for part in parts]
        label_file = labels.pop(photos.folder.joinpath(*mirrored), None)
        label_file = label_file or labels.pop(photo.with_suffix(""), None)
        if label_file is None:
            skipped["label files missing (their photos count as showing nothing)"] += 1
        objects = list(_objects(label_file, names)) if label_file else []
        yield Annotation(photo, objects, (1, 1), frozenset(names.values()))
    orphans = (path for path in labels.values() if "labels" in path.parts[-3:] and path != file)
    skipped["label files without a photo"] += sum(1 for _ in orphans)


def _class_names(file: Path) -> dict[int, str]:
    if file.name in NAME_LISTS:
        return dict(enumerate(filter(str.strip, read_text(file).splitlines())))
    try:
        names = yaml.safe_load(read_text(file))["names"]
        listed = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(index): str(name) for index, name in listed}
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{file} lists no classes: add a line like `names: [pothole]`") from error


def _objects(file: Path, names: dict[int, str]) -> Iterator[tuple[str, Box | None]]:
    for line, text in enumerate(read_text(file).splitlines(), start=1):
        if not text.strip():
            continue
        try:
            index, *numbers = map(float, text.split())
            if max(numbers) > 1.5:
                raise ValueError("pixels")
            yield names[int(index)], _box(numbers)
        except (KeyError, ValueError, OverflowError) as error:
            raise UserError(
                f"{file} line {line} is not a YOLO label: give a class from 0 to {len(names) - 1}, "
                "then centre x, centre y, width and height as fractions of the photo"
            ) from error


def _box(numbers: list[float]) -> Box:
    if len(numbers) >= 6 and len(numbers) % 2 == 0:
        return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    x, y, width, height = numbers[:4] if len(numbers) == 5 else numbers  # A fifth is a confidence.
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
