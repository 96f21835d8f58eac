"""Writes boxes (Dataset-1), triples (Dataset-2) or scene graphs as sharded ArrayRecords."""

import dataclasses
import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from civic_jax.annotations.reading import ReadingOptions, read_labelled_photos
from civic_jax.annotations.records import LabelledPhoto
from civic_jax.annotations.splits import ROAD_SECTION, assign_splits, keep_together, split_photos
from civic_jax.photos.reading import jpeg_bytes, open_named_photo
from civic_jax.scene_graphs.graph import SceneGraph
from civic_jax.scene_graphs.reading import read_scene_graphs
from civic_jax.triples.files import TripleRecord, read_triples
from streetgraph import records
from streetgraph.atomic import write_atomically
from streetgraph.batching import in_groups
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)

Example = dict[str, Any]
_ROWS_PER_PART = 64


@dataclasses.dataclass(eq=False, kw_only=True)
class CivicIssuesConfig(tfds.core.BuilderConfig):
    """The examples of each split. Build one with the function for its kind, which names it."""

    kind: str
    examples: Mapping[str, Sequence[Example]] = dataclasses.field(repr=False)


def boxes_config(splits: Mapping[str, Sequence[LabelledPhoto]]) -> CivicIssuesConfig:
    """From the result of `split_photos`."""
    examples = [
        (
            split,
            {
                **vars(photo),
                "labels": list(photo.labels),
                "present": sorted(photo.present),
                "labelled_classes": sorted(photo.labelled_classes),
            },
        )
        for split, photos in splits.items()
        for photo in photos
    ]
    return _config("boxes", examples)


def triples_config(complaints: Sequence[TripleRecord]) -> CivicIssuesConfig:
    """Complaints with the same text, or with photos that look alike, share a split."""
    photos = [
        jpeg_bytes(open_named_photo(one.photo).image) if one.photo else b"" for one in complaints
    ]
    texts = [one.text for one in complaints]
    names = [f"{one.text} {one.triples}" for one in complaints]
    splits = assign_splits(names, photos, keys=texts, strata=[""] * len(texts))
    examples = [
        {"text": one.text, "photo": photo, "triples": [x._asdict() for x in one.triples]}
        for one, photo in zip(complaints, photos, strict=True)
    ]
    return _config("triples", list(zip(splits, examples, strict=True)))


def scene_graphs_config(graphs: Sequence[SceneGraph]) -> CivicIssuesConfig:
    """Each graph keeps its split, unless its photo looks like one in an earlier split."""
    # Visual Genome's photos would not fit in memory, so each is read when it is written.
    photos: list[Any] = [_if_readable(one.photo) for one in graphs]
    splits = keep_together([one.split for one in graphs], photos)
    examples = [
        {
            "name": one.name,
            "photo": photo,
            "labels": list(one.labels),
            "boxes": one.boxes,
            "relations": [edge._asdict() for edge in one.relations],
        }
        for one, photo in zip(graphs, photos, strict=True)
    ]
    return _config("scene_graphs", list(zip(splits, examples, strict=True)))


def _if_readable(photo: Path | None) -> Path | bytes:
    try:
        return photo if photo and open_named_photo(photo) else b""
    except UserError as error:
        _log.warning("left out %s", error)
        return b""


def _with_photo(example: Example) -> Example:
    photo = example["photo"]
    return {**example, "photo": photo.read_bytes() if isinstance(photo, Path) else photo}


def _examples(part: Sequence[tuple[int, Example]]) -> records.Examples:
    return ((key, _with_photo(example)) for key, example in part)


def read_config(
    kind: str,
    sources: Sequence[str],
    options: ReadingOptions | None = None,
    group_by: str | None = None,
    photos: str | None = None,
) -> CivicIssuesConfig:
    """From files. `options` and `group_by` apply to boxes, and `photos` to scene graphs."""
    if kind == "triples":
        return triples_config([one for path in sources for one in read_triples(path)])
    if kind == "scene_graphs":
        graphs = [one for path in sources for one in read_scene_graphs(path, photos)]
        return scene_graphs_config(graphs)
    if kind != "boxes":
        raise UserError(f"no kind {kind!r}: choose from boxes, triples, scene_graphs")
    labelled = read_labelled_photos(sources, options or ReadingOptions())
    return boxes_config(split_photos(labelled, ROAD_SECTION if group_by is None else group_by))


def _config(kind: str, examples: Sequence[tuple[str, Example]]) -> CivicIssuesConfig:
    """Names the config after all that it holds, since TFDS reuses records by name alone."""
    digest = hashlib.sha256()
    by_split: dict[str, list[Example]] = {}
    for split, example in examples:
        by_split.setdefault(split, []).append(example)
        for value in (split, *_with_photo(example).values()):
            is_raw = isinstance(value, bytes | np.ndarray)
            digest.update(np.asarray(value).tobytes() if is_raw else ascii(value).encode())
    name = f"{kind}_{digest.hexdigest()[:12]}"
    return CivicIssuesConfig(name=name, kind=kind, examples=by_split)


def _features(kind: str) -> tfds.features.FeaturesDict:
    features = tfds.features
    text, index = features.Text(), np.int32
    texts = features.Sequence(text)
    # The photo is the bytes of an image file, and empty where there is none.
    photo = features.Tensor(shape=(), dtype=np.str_)
    objects = {"labels": texts, "boxes": features.Tensor(shape=(None, 4), dtype=np.float32)}
    triples = features.Sequence({"subject": text, "predicate": text, "object": text})
    relations = features.Sequence({"subject": index, "predicate": text, "object": index})
    classes = {"present": texts, "labelled_classes": texts}
    fields = {
        "boxes": {"name": text, "source": text, **objects, **classes},
        "triples": {"text": text, "triples": triples},
        "scene_graphs": {"name": text, **objects, "relations": relations},
    }
    return features.FeaturesDict({"photo": photo, **fields[kind]})


class CivicIssues(records.Builder):
    """Civic issue photos with boxes, triples mined from complaints, or source scene graphs."""

    def __init__(
        self, *, sources: str | None = None, kind: str = "boxes", **arguments: Any
    ) -> None:
        """`sources` and `kind` stand in for a config, as `tfds build` can pass only text."""
        if sources:
            arguments["config"] = read_config(kind, sources.split("+"))
        if arguments.get("config") is None:
            raise UserError(
                "civic_issues needs a config from civic_issues.builder, or the full name that "
                "`civic prepare` printed"
            )
        super().__init__(**arguments)

    def _info(self) -> tfds.core.DatasetInfo:
        features = _features(self.builder_config.kind)
        return tfds.core.DatasetInfo(builder=self, description=self.__doc__, features=features)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {
            split: self._generate_examples(
                _examples, list(in_groups(enumerate(rows), _ROWS_PER_PART))
            )
            for split, rows in self.builder_config.examples.items()
        }


def prepare(config: CivicIssuesConfig, data_dir: epath.PathLike, beam: str | None = None) -> str:
    """Writes the records, marks them as the last prepared of their kind and returns their name."""
    name = records.prepare(CivicIssues(config=config, data_dir=data_dir), data_dir, beam)
    write_atomically(last_prepared_marker(data_dir, config.kind), name.encode())
    return name


def last_prepared_marker(data_dir: epath.PathLike, kind: str) -> epath.Path:
    return epath.Path(data_dir, CivicIssues.name, f"last_{kind}.txt")
