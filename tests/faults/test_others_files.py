"""Files that are damaged, or that belong to something else."""

import shutil

import geopandas as gpd
import numpy as np
import pytest
from etils import epath

from ggt_cli.main import main
from ggt_jax import RoadNetwork, write_network
from ggt_jax.tiles import tile_set
from road_tiles import open_tiles
from streetgraph.atomic import check_output
from streetgraph.errors import UserError
from streetgraph.training.workdir import claim
from streetgraph.weights import ModelSpec, Weights, load_weights, save_weights


@pytest.fixture(scope="module")
def prepared(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    assert main(["prepare", str(town), f"--data_dir={folder}", "--translations=1"]) == 0
    return folder


@pytest.mark.parametrize("pattern", ["*-train.array_record*", "dataset_info.json", "features.json"])
def test_a_partly_copied_dataset_is_named(prepared, tmp_path, pattern):
    file = next(shutil.copytree(prepared, tmp_path / "data").rglob(pattern))
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UserError, match=r"1\.0\.0 is damaged"):
        open_tiles(tmp_path / "data").split("train")


def test_a_later_releases_dataset_and_export_ask_for_an_upgrade(prepared, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tile_set, "FORMAT_VERSION", 2)
        tile_set.save_npz(tmp_path / "a.npz", open_tiles(prepared))
    with pytest.raises(UserError, match="upgrade"):
        tile_set.load_npz(tmp_path / "a.npz")
    folder = next(shutil.copytree(prepared, tmp_path / "data").rglob("1.0.0"))
    folder.rename(folder.with_name("2.0.0"))
    with pytest.raises(UserError, match="upgrade"):
        open_tiles(tmp_path / "data")


def test_an_export_that_holds_a_pickle_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", header=np.array([{"format_version": 1}], object))
    with pytest.raises(UserError, match="holds no tiles"):
        tile_set.load_npz(tmp_path / "a.npz")


def test_weights_with_a_changed_byte_are_refused(tmp_path):
    save_weights(tmp_path / "a", Weights(ModelSpec("toy", "toy", {}), {"x": np.ones(9)}))
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1] + b"\0")
    with pytest.raises(UserError, match="damaged"):
        load_weights(tmp_path / "a")


def test_two_runs_cannot_share_a_workdir_at_once(tmp_path):
    first, second, later = (claim(epath.Path(tmp_path), lock=True) for _ in range(3))
    with first, pytest.raises(UserError, match="another run is training"), second:
        pass
    with later:
        pass


def test_a_geopackage_with_other_layers_is_not_replaced(town, tmp_path):
    project = shutil.copy(town, tmp_path / "project.gpkg")
    with pytest.raises(UserError, match="would lose its layers town"):
        write_network(RoadNetwork(np.empty(0, object), np.zeros(0), np.zeros(0), None), project)
    assert len(gpd.read_file(project)) == 26


@pytest.mark.parametrize("output", ["gs://bucket/roads.gpkg", f"{__file__}/roads.gpkg"])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(output):
    with pytest.raises(UserError, match="cannot be written"):
        check_output(output, [])
