"""YOLO text labels, as boxes or polygons, with class names in data.yaml or classes.txt."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.records import LARGEST_FRACTION, Annotation, Box, Skipped
from civic_jax.photos.finding import files_under
from civic_jax.tables import read_text
from streetgraph.errors import UserError

_NAME_LISTS = ("classes.txt", "obj.names")


def names_file(files: Sequence[Path]) -> Path | None:
    """The one that names the classes. A training run leaves other YAML files beside it."""
    yamls = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    naming = [file for file in yamls if "names" in read_text(file)]
    lists = [file for file in files if file.name.lower() in _NAME_LISTS]
    return next(iter(naming + lists + yamls), None)


def read_yolo(file: Path, photos: PhotoIndex, skipped: Skipped) -> Iterator[Annotation]:
    """One annotation for each photo. As in YOLO, a photo without a label file shows nothing."""

    def key(path: Path) -> tuple[str, ...]:
        return tuple(map(str.lower, path.relative_to(photos.folder).with_suffix("").parts))

    names = _class_names(file)
    texts = (x for x in files_under(photos.folder) if x.suffix.lower() == ".txt" and x != file)
    labels = {key(path): path for path in texts}
    unused, label_folders = set(labels), set()
    # Folders may have any names, as long as a photo and its label file alone share theirs.
    namesakes = collections.Counter(one[-1] for one in [*labels, *map(key, photos.photos)])
    by_name = {one[-1]: one for one in labels if namesakes[one[-1]] == 2}
    for photo in photos.photos:
        mirrored = tuple("labels" if part == "images" else part for part in key(photo))
        found = mirrored if mirrored in labels else by_name.get(mirrored[-1], key(photo))
        unused.discard(found)
        label_folders |= {mirrored[:-1], found[:-1]}
        if found not in labels:
            skipped["label files missing (their photos count as showing nothing)"] += 1
        objects = list(_objects(labels[found], names)) if found in labels else []
        yield Annotation(photo, objects, (1, 1), frozenset(names.values()))
    skipped["label files without a photo"] += sum(
        one[:-1] in label_folders or "labels" in one[:-1] for one in unused
    )


def _class_names(file: Path) -> dict[int, str]:
    if file.name.lower() in _NAME_LISTS:
        return dict(enumerate(filter(str.strip, read_text(file).splitlines())))
    try:
        names = yaml.safe_load(read_text(file))["names"]
        names = [names] if isinstance(names, str) else names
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
            if max(numbers) > LARGEST_FRACTION:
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
