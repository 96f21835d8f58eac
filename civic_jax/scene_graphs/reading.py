"""Finds out which scene graph format a path holds, and reads it."""

import collections
import dataclasses
import logging
import os
from pathlib import Path

from civic_jax.scene_graphs import visual_genome, vrd
from civic_jax.scene_graphs.graph import SceneGraph
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
_ANNOTATIONS = (*vrd.ANNOTATIONS, *visual_genome.ANNOTATIONS)


def holds_scene_graphs(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a Visual Genome or VRD annotation file, or a folder with one."""
    return bool(_annotation_files(Path(path)))


def read_scene_graphs(
    path: str | os.PathLike[str], photos: str | os.PathLike[str] | None = None
) -> list[SceneGraph]:
    """The graphs that have a relation. Photos are looked for by name anywhere under `photos`."""
    files = _annotation_files(Path(path))
    if not files:
        raise UserError(f"{path} holds no scene graphs: give one of {', '.join(_ANNOTATIONS)}")
    skipped: collections.Counter[str] = collections.Counter()
    try:
        if files[0].name in vrd.ANNOTATIONS:
            graphs = list(vrd.read_vrd([f for f in files if f.name in vrd.ANNOTATIONS], skipped))
        else:
            graphs = list(visual_genome.read_visual_genome(files[0], skipped))
    except UserError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UserError(
            f"{path} is not in Visual Genome's or VRD's format ({error!r}): give the native files"
        ) from error
    kept = [graph for graph in graphs if graph.relations]
    skipped["images without a relation"] = len(graphs) - len(kept)
    for reason, count in (+skipped).items():
        _log.warning("%s: skipped %d %s", path, count, reason)
    return kept if photos is None else _with_photos(kept, Path(photos))


def _annotation_files(path: Path) -> list[Path]:
    candidates = [path / name for name in _ANNOTATIONS] if path.is_dir() else [path]
    files = [file for file in candidates if file.name in _ANNOTATIONS and file.is_file()]
    # COCO sets use VRD's file names too, but have no list of predicates beside them.
    return [
        file
        for file in files
        if file.name not in vrd.ANNOTATIONS or file.with_name("predicates.json").exists()
    ]


def _with_photos(graphs: list[SceneGraph], folder: Path) -> list[SceneGraph]:
    by_name = {file.name.lower(): file for file in sorted(folder.rglob("*"))}
    found = [dataclasses.replace(one, photo=by_name.get(one.name.lower())) for one in graphs]
    if missing := sum(one.photo is None for one in found):
        _log.warning("%s: no photo for %d of %d scene graphs", folder, missing, len(found))
    return found
