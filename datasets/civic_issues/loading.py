"""Reads prepared records back as the library's own types."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from etils import epath

from civic_issues.builder import CivicIssues, last_prepared_marker
from civic_jax.annotations.records import LabelledPhoto
from civic_jax.photos.reading import open_photo
from civic_jax.scene_graphs.graph import Edge, SceneGraph
from civic_jax.triples.files import TripleRecord
from civic_jax.vocabulary import Triple
from streetgraph import records
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.backbones.cache import FeatureCache


def dataset_name(data_dir: epath.PathLike, kind: str, dataset: str | None = None) -> str:
    """`dataset` if it is given, else the one of this kind that was last prepared in `data_dir`."""
    marker = last_prepared_marker(data_dir, kind)
    if not dataset and not marker.exists():
        raise UserError(f"{data_dir} holds no {kind} dataset: run `civic prepare` on some first")
    name = dataset or marker.read_text()
    if not name.split("/")[-1].startswith(kind):
        raise UserError(f"{name} is not a {kind} dataset: give a name that `civic prepare` printed")
    return name


def load_labelled_photos(
    data_dir: epath.PathLike, dataset: str | None, split: str
) -> list[LabelledPhoto]:
    """The photos of a split, sorted by name."""
    photos = [
        LabelledPhoto(
            name=_text(row["name"]),
            source=_text(row["source"]),
            photo=row["photo"],
            labels=_texts(row["labels"]),
            boxes=_boxes(row),
            present=frozenset(_texts(row["present"])),
            labelled_classes=frozenset(_texts(row["labelled_classes"])),
        )
        for row in _rows(data_dir, "boxes", dataset, split)
    ]
    return sorted(photos, key=lambda photo: photo.name)


def load_triples(data_dir: epath.PathLike, dataset: str | None, split: str) -> list[TripleRecord]:
    """The complaints of a split, without their photos."""
    return [
        TripleRecord(
            tuple(map(Triple, *(_texts(row["triples"][part]) for part in Triple._fields))),
            _text(row["text"]),
        )
        for row in _rows(data_dir, "triples", dataset, split)
    ]


def load_scene_graphs(
    data_dir: epath.PathLike, dataset: str | None, split: str, cache: "FeatureCache | None" = None
) -> list[SceneGraph]:
    """The graphs of a split. With a `cache`, only those with a photo, each with its `look`."""
    graphs, rows = [], functools.partial(_rows, data_dir, "scene_graphs", dataset, split)
    for row in (row for row in rows() if row["photo"] or not cache):
        subjects, predicates, objects = (row["relations"][part] for part in Edge._fields)
        edges = tuple(map(Edge, map(int, subjects), _texts(predicates), map(int, objects)))
        labels = _texts(row["labels"])
        graphs.append(SceneGraph(_text(row["name"]), labels, _boxes(row), edges, split))
    if not cache:
        return graphs
    if not graphs and any(True for _ in rows()):
        raise UserError(f"the {split} scene graphs have no photos: prepare them with --photos=DIR")
    from civic_jax.relations.pixels import look_at

    looks = look_at((open_photo(row["photo"]) for row in rows() if row["photo"]), cache)
    return [dataclasses.replace(one, look=look) for one, look in zip(graphs, looks, strict=True)]


def has_photos(data_dir: epath.PathLike, dataset: str | None, split: str) -> bool:
    """Whether any scene graph of a split has one."""
    return any(row["photo"] for row in _rows(data_dir, "scene_graphs", dataset, split))


def _rows(data_dir: epath.PathLike, kind: str, dataset: str | None, split: str) -> Iterator[Any]:
    builder = records.open_dataset(
        data_dir, CivicIssues.name, dataset_name(data_dir, kind, dataset)
    )
    if split in builder.info.splits:
        with records.naming_damage(builder.data_dir):
            yield from builder.as_data_source(split)


def _text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _texts(values: Iterable[bytes | str]) -> tuple[str, ...]:
    return tuple(map(_text, values))


def _boxes(row: Any) -> np.ndarray:
    return np.asarray(row["boxes"], np.float32).reshape(-1, 4)
