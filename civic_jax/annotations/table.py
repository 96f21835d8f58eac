"""A table with one row a box, or one row a photo and category."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.numbers import decimal_marks, is_ambiguous, read_number
from civic_jax.annotations.records import LARGEST_FRACTION, Annotation, Box
from civic_jax.tables import read_table
from streetgraph.errors import UserError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_PHOTO = ("imagepath", "filename", "file", "image", "imagename", "photo", "path", "imageid")
_CLASS = ("name", "label", "category", "classname", "labelname", "class")
_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
_SIZED = (
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
)
_BOX_WORDS = {word for names in _CORNERS + _SIZED for word in names} - {"width", "height"}
_BOX_WORDS |= {"box", "boxes", "bbox", "boundingbox", "xcenter", "centerx", "cx"}


def _squeezed(names: Sequence[str]) -> list[str]:
    return [name.replace(" ", "").replace("-", "") for name in names]


def _is_header(names: Sequence[str]) -> bool:
    return all(set(choices) & set(_squeezed(names)) for choices in (_PHOTO, _CLASS))


def read_box_table(file: Path, photos: PhotoIndex) -> Iterator[Annotation]:
    """Boxes are in pixels. A row without a box labels the photo; one without a class is clean."""
    table = read_table(file, _is_header)
    table.columns = columns = _squeezed(list(table.columns))
    edges = next((names for names in _CORNERS + _SIZED if set(names) <= set(columns)), ())
    if not _is_header(columns) or (not edges and _BOX_WORDS & set(columns)):
        raise UserError(
            f"{file} has the columns {', '.join(columns)}: name them file, label and, for boxes, "
            "xmin, ymin, xmax, ymax"
        )
    photo, label = (next(x for x in choices if x in columns) for choices in (_PHOTO, _CLASS))
    objects: dict[Path, list[tuple[str, Box | None]]] = collections.defaultdict(list)
    marks = decimal_marks(table[list(edges)].to_numpy().ravel())
    for line, row in table.to_dict("index").items():
        cells = [row[edge] for edge in edges]
        for cell in (cell for cell in cells if is_ambiguous(cell, marks)):
            raise UserError(
                f"{file} line {line} has {cell}, which may have decimals or thousands: save the "
                "numbers with no mark for thousands, and not with exactly three decimals"
            )
        try:
            box = _box(cells, marks, sized=edges in _SIZED) if any(cells) else None
        except ValueError as error:
            raise UserError(
                f"{file} line {line} has the box {' '.join(cells)!r}: give four numbers of pixels"
            ) from error
        listed = objects[photos.find(row[photo], file)]
        if row[label] or box:
            listed.append((row[label], box))
    boxes = [box for listed in objects.values() for _, box in listed if box]
    frame = (1, 1) if boxes and max(map(max, boxes)) <= LARGEST_FRACTION else None
    classes = frozenset(name for listed in objects.values() for name, _ in listed)
    return (Annotation(path, listed, frame, classes) for path, listed in objects.items())


def _box(cells: Sequence[str], marks: set[str], sized: bool) -> Box:
    left, top, right, bottom = (read_number(cell, marks) for cell in cells)
    return (left, top, left + right, top + bottom) if sized else (left, top, right, bottom)
