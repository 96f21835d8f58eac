"""Recognises the format of a labelled set of photos and calls its reader."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from civic_jax.annotations import coco, table, voc, yolo
from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.records import Annotation, Skipped
from civic_jax.photos.finding import files_under, is_photo
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS

_ANNOTATION_FOLDERS = ("annotations", "labels")
_SPLIT_FOLDERS = (*SPLITS, "val", "valid")


class Source(NamedTuple):
    """A set of photos that was labelled in one way."""

    name: str
    folder: Path
    read: Callable[[Skipped], Iterable[Annotation]]


def find_sources(path: Path) -> list[Source]:
    """The set at `path`, the sets in its sub-folders, or else its folders as categories."""
    if not path.exists():
        raise UserError(f"{path} does not exist: give a folder of labelled photos")
    path = path.absolute()
    if sources := _annotated(path):
        return sources
    if path.is_dir() and any(photo.parent != path for photo in PhotoIndex(path).photos):
        return [Source(path.resolve().name, path, lambda skipped: _by_folder(path, skipped))]
    raise UserError(
        f"{path} holds no labels: give COCO JSON, YOLO with a data.yaml, Pascal VOC, a CSV of "
        "boxes, or one folder of photos for each category"
    )


def _annotated(path: Path) -> list[Source]:
    folder = path if path.is_dir() else path.parent
    if folder.name.lower() in _ANNOTATION_FOLDERS:
        folder = folder.parent
    children = _children(path) if path.is_dir() else [path]
    near = [_children(one) for one in children if one.name.lower() in _ANNOTATION_FOLDERS]
    if read := _reader([*children, *itertools.chain(*near)], folder):
        return [Source(folder.resolve().name, folder, read)]
    nested = [source for child in children if child.is_dir() for source in _annotated(child)]
    # The train and test folders of one export are one source.
    whole: dict[str, Any] = {"name": folder.resolve().name, "folder": folder}
    return [x._replace(**whole) if x.name.lower() in _SPLIT_FOLDERS else x for x in nested]


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.glob("*") if not _is_stray(child.name))


def _is_stray(name: str) -> bool:
    """Hidden files, and those that Excel, GDAL and zipping on a Mac leave behind."""
    return name.startswith((".", "~$", "__MACOSX")) or name.lower().endswith(".aux.xml")


def _reader(files: list[Path], folder: Path) -> Callable[[Skipped], Iterable[Annotation]] | None:
    def ending(*suffixes: str) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes and file not in empty]

    def each(read: Callable[..., Iterable[Annotation]], inputs: Iterable) -> Callable:
        def read_all(skipped: Skipped) -> list[Annotation]:
            photos = PhotoIndex(folder)
            annotations = [one for part in inputs for one in read(part, photos, skipped)]
            skipped["empty label files"] += len(empty)
            skipped["photos without labels"] += len(
                {*photos.photos} - {x.file for x in annotations}
            )
            return annotations

        return read_all

    empty = {file for file in files if _is_empty(file)}
    if cocos := list(filter(None, map(coco.open_coco, ending(".json")))):
        return each(coco.read_coco, cocos)
    if names := yolo.names_file(files):
        return each(yolo.read_yolo, [names])
    if xmls := ending(".xml"):
        return each(lambda chosen, photos, _: voc.read_voc(chosen, photos), [xmls])
    if tables := ending(*table.TABLE_SUFFIXES):
        return each(lambda file, photos, _: table.read_box_table(file, photos), tables)
    return None


def _is_empty(file: Path) -> bool:
    """Not YOLO's text files: there, an empty one means that the photo shows nothing."""
    holds_labels = file.suffix.lower() in (".json", ".xml", *table.TABLE_SUFFIXES)
    return holds_labels and file.stat().st_size <= len("\ufeff\r\n".encode())


def _by_folder(folder: Path, skipped: Skipped) -> Iterator[Annotation]:
    categories = {}
    for photo in files_under(folder):
        parents = [
            x for x in photo.relative_to(folder).parts[:-1] if x.lower() not in _SPLIT_FOLDERS
        ]
        if not is_photo(photo):
            skipped["files that are not photos"] += 1
        elif parents:
            categories[photo] = parents[0]
        else:
            skipped["photos outside a category's folder"] += 1
    if "images" in map(str.lower, categories.values()):
        raise UserError(
            f"{folder} has an images folder but no labels that can be read: for YOLO, add a "
            "data.yaml with a line like `names: [pothole]`"
        )
    classes = frozenset(categories.values())
    return (Annotation(photo, [(name, None)], None, classes) for photo, name in categories.items())
