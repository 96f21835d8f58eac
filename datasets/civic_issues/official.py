"""The paper's own sources. TFDS downloads their labels; their photos come from a manual folder."""

import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

import tensorflow_datasets as tfds
from etils import epath

from civic_issues.builder import CivicIssuesConfig, read_config, scene_graphs_config
from civic_jax.photos.finding import files_under, is_photo
from civic_jax.scene_graphs.reading import holds_scene_graphs, read_scene_graphs
from civic_jax.scene_graphs.subset import paper_subset
from streetgraph.errors import UserError

VISUAL_GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
RELEASE = (
    "https://raw.githubusercontent.com/Sshanu/civic_issue_dataset/"
    "cf07cad0f025407dd00849df89b0eceb078ca66a"
)
_GENOME_FILES = ("relationships.json", "objects.json")
_RELEASE_FOLDERS = ("garbage", "new_images", "pothole", "road")


def visual_genome_config(
    manual_dir: Path, data_dir: epath.PathLike, mirror: str | None = None
) -> CivicIssuesConfig:
    """The graphs with the classes and predicates of Tables 5 and 6, and a photo in `manual_dir`."""
    if not any(map(is_photo, files_under(manual_dir))):
        raise UserError(f"{manual_dir} holds no photos: unpack Visual Genome's images there")
    with tempfile.TemporaryDirectory() as scratch:
        labels = manual_dir
        if not holds_scene_graphs(manual_dir):
            urls = {name: f"{mirror or VISUAL_GENOME}/{name}.zip" for name in _GENOME_FILES}
            labels = Path(scratch)
            for name, archive in _download(urls, data_dir, manual_dir).items():
                _unpack(archive, name, labels)
        graphs = paper_subset(read_scene_graphs(labels, manual_dir))
    if not (usable := [graph for graph in graphs if graph.photo]):
        raise UserError(f"no photo in {manual_dir} has a graph of the paper's classes: add more")
    return scene_graphs_config(usable)


def dataset1_config(
    manual_dir: Path, data_dir: epath.PathLike, mirror: str | None = None
) -> CivicIssuesConfig:
    """The released boxes of whichever of the release's photo folders `manual_dir` has."""
    folders = {x: manual_dir / x for x in _RELEASE_FOLDERS if (manual_dir / x).is_dir()}
    if not folders:
        names = ", ".join(_RELEASE_FOLDERS)
        raise UserError(f"{manual_dir} has none of the folders {names}: unpack the photos there")
    files = {name: manual_dir / name for name in map("{}_coco.json".format, folders)}
    urls = {name: f"{mirror or RELEASE}/{name}" for name in files if not files[name].exists()}
    files |= _download(urls, data_dir, manual_dir)
    with tempfile.TemporaryDirectory() as scratch:
        return read_config("boxes", [str(_gather(Path(scratch, "dataset1"), files | folders))])


def _download(
    urls: Mapping[str, str], data_dir: epath.PathLike, manual_dir: Path
) -> dict[str, Path]:
    """Each file's place under `data_dir`, where later runs find it."""
    if not urls:
        return {}
    manager = tfds.download.DownloadManager(download_dir=epath.Path(data_dir, "downloads"))
    try:
        fetched = manager.download(dict(urls))
    except Exception as error:  # TFDS passes on whatever its HTTP client raises.
        raise UserError(
            f"cannot get {', '.join(urls.values())} ({type(error).__name__}): put "
            f"{', '.join(urls)} in {manual_dir}, or give a --mirror"
        ) from error
    return {name: Path(path) for name, path in fetched.items()}


def _unpack(archive: Path, name: str, folder: Path) -> None:
    """TFDS's own unpacking needs TensorFlow."""
    try:
        with zipfile.ZipFile(archive) as files:
            files.extract(name, folder)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{archive} is no archive of {name}: delete it and run again") from error


def _gather(folder: Path, parts: Mapping[str, Path]) -> Path:
    """The readers expect a set's parts side by side, and the manual folder may be read-only."""
    folder.mkdir()
    for name, part in parts.items():
        (folder / name).symlink_to(part.resolve())
    return folder
