"""Reads labelled sets of any format into records with our classes and checked boxes."""

import collections
import dataclasses
import logging
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import numpy as np

from civic_jax.annotations.classes import map_class
from civic_jax.annotations.formats import Source, find_sources
from civic_jax.annotations.records import Annotation, LabelledPhoto, Skipped
from civic_jax.boxes import area
from civic_jax.photos.reading import jpeg_bytes, open_photo
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ReadingOptions:
    """How to read the sources.

    Attributes:
      class_map: additions to the usual mapping; see `parse_class_map`.
      photo_level: sources whose boxes are too loose to use, so that only their classes count.
      without_photos: keep the boxes of photos that are not on disk.
    """

    class_map: Mapping[str, str] = dataclasses.field(default_factory=dict)
    photo_level: Collection[str] = ()
    without_photos: bool = False


def read_labelled_photos(
    paths: Iterable[str | os.PathLike[str]], options: ReadingOptions | None = None
) -> list[LabelledPhoto]:
    """Every usable photo, once. What is skipped is counted in the log."""
    options = options or ReadingOptions()
    sources = [source for path in paths for source in find_sources(Path(path))]
    if unknown := set(options.photo_level) - {source.name for source in sources}:
        names = ", ".join(source.name for source in sources)
        raise UserError(f"--photo_level names {min(unknown)}, but the sources are {names}")
    records: dict[bytes | str, LabelledPhoto] = {}
    for source in sources:
        skipped: Skipped = collections.Counter()
        read = [_record(one, source, options, skipped) for one in source.read(skipped)]
        usable = [record for record in read if record]
        problems = ", ".join(f"{count} {what}" for what, count in (+skipped).items())
        if not usable:
            raise UserError(
                f"{source.folder} has no usable photo ({problems or 'none is listed'}): put the "
                "photos beside their labels, or prepare the boxes alone with --without_photos"
            )
        for record in usable:
            key = record.photo or record.name
            records[key] = _merged(records[key], record) if key in records else record
        _log.info("%s: %d photos%s", source.name, len(usable), problems and f"; skipped {problems}")
    return list(records.values())


def _record(
    annotation: Annotation, source: Source, options: ReadingOptions, skipped: Skipped
) -> LabelledPhoto | None:
    if not all(written.strip() for written, _ in annotation.objects):
        # Without that box, the photo would teach that there is nothing there.
        skipped["photos with a box that has no class"] += 1
        return None
    loaded = _load(annotation, options, skipped)
    if loaded is None:
        return None
    content, frame = loaded
    present = set()
    kept: dict[tuple[str, tuple[float, ...]], None] = {}
    for written, box in annotation.objects:
        if not (label := map_class(written, options.class_map)):
            continue
        present.add(label)
        if box is not None and source.name not in options.photo_level:
            inside = np.clip(np.divide(box, frame * 2), 0, 1)
            if area(inside) > 0:
                kept[label, tuple(inside)] = None
            else:
                skipped["boxes that are empty or off the photo"] += 1
    classes = {map_class(written, options.class_map) for written in annotation.classes}
    return LabelledPhoto(
        name=f"{source.name}/{Path(os.path.relpath(annotation.file, source.folder)).as_posix()}",
        source=source.name,
        photo=content,
        labels=tuple(label for label, _ in kept),
        boxes=np.array([box for _, box in kept], np.float32).reshape(-1, 4),
        present=frozenset(present),
        labelled_classes=frozenset(classes - {""}),
    )


def _load(
    annotation: Annotation, options: ReadingOptions, skipped: Skipped
) -> tuple[bytes, tuple[float, float]] | None:
    """The photo's bytes, scaled down if it is large, and the frame that its boxes are in."""
    file, frame = annotation.file, annotation.frame
    if not file.is_file():
        if options.without_photos and frame:
            return b"", frame
        skipped["missing photos"] += 1
        return None
    try:
        photo = open_photo(file)
    except UserError as error:
        _log.warning("%s: %s", file, error)
        skipped["unreadable photos"] += 1
        return None
    frame = frame or (photo.width, photo.height)
    if (frame[0] - frame[1]) * (photo.width - photo.height) < 0:
        skipped["photos turned sideways since they were labelled"] += 1
        return None
    is_whole = photo.image.size == (photo.width, photo.height)
    return file.read_bytes() if is_whole else jpeg_bytes(photo.image), frame


def _merged(first: LabelledPhoto, second: LabelledPhoto) -> LabelledPhoto:
    """One photo that is listed twice. The first's boxes stand for the classes that it has."""
    new = [index for index, label in enumerate(second.labels) if label not in first.labels]
    return dataclasses.replace(
        first,
        labels=first.labels + tuple(second.labels[index] for index in new),
        boxes=np.concatenate([first.boxes, second.boxes[new]]),
        present=first.present | second.present,
        labelled_classes=first.labelled_classes | second.labelled_classes,
    )
