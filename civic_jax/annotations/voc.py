"""Pascal VOC XML, one file a photo."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from civic_jax.annotations.locating import PhotoIndex
from civic_jax.annotations.records import Annotation, Box
from streetgraph.errors import UserError


def read_voc(files: Sequence[Path], photos: PhotoIndex) -> Iterator[Annotation]:
    """One annotation for each file. The source's classes are those that any of them uses."""
    annotations = [_annotation(file, photos) for file in files]
    classes = frozenset(name for one in annotations for name, _ in one.objects)
    return (one._replace(classes=classes) for one in annotations)


def _annotation(file: Path, photos: PhotoIndex) -> Annotation:
    try:
        root = ElementTree.parse(file).getroot()
        if root.tag.lower() != "annotation":
            raise ValueError(f"it begins with <{root.tag}>")
        objects: list[tuple[str, Box | None]] = [
            (one.findtext("name", ""), _box(one)) for one in root.findall("object")
        ]
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(
            f"{file} is not Pascal VOC ({error}): each object needs a name and a bndbox of numbers"
        ) from error
    # Renaming a photo and its XML file together leaves the name inside stale.
    photo = photos.find(file.stem, file)
    if not photo.is_file():
        photo = photos.find(root.findtext("filename", "").strip(), file)
    return Annotation(photo, objects, (width, height) if width and height else None, frozenset())


def _box(element: ElementTree.Element) -> Box:
    left, top, right, bottom = (
        float(element.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    return left, top, right, bottom
