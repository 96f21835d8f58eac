import shutil

import geopandas as gpd
import jax
import numpy as np
import pytest
import shapely
import tensorflow_datasets as tfds

import road_tiles
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.tile_set import load_npz, save_npz
from streetgraph import records
from streetgraph.errors import UserError


@pytest.fixture(scope="module")
def prepared(town, tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    builder = tfds.builder("road_tiles", config=road_tiles.make_config([town]), data_dir=data_dir)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records.SmallShards, "min_shard_size", 20_000)
        return data_dir, records.prepare(builder, data_dir)


def test_records_hold_the_image_the_ordered_graph_and_the_place(prepared, town):
    data_dir, name = prepared
    source = tfds.data_source(name, split="test", data_dir=data_dir)
    graphs = road_tiles.open_tiles(data_dir).split("test")
    assert len(list(data_dir.glob("**/*-test.array_record-*"))) > 1
    assert len(source) == len(graphs.nodes)
    np.testing.assert_array_equal(jax.jit(jax.vmap(canonical_order))(graphs).nodes, graphs.nodes)
    images = jax.jit(jax.vmap(render))(graphs)
    streets = gpd.read_file(town).to_crs(4326).union_all()
    for row, record in enumerate(source):
        np.testing.assert_allclose(record["image"][..., 0] / 255, images[row], atol=0.003)
        assert graphs.links[row][tuple(record["edges"].T)].sum() == graphs.edge_count[row]
        places = shapely.points(record["centre"] + record["nodes"] * 0.0005)
        assert streets.distance(places).max() < 0.00005


def test_the_export_holds_the_same_graphs(prepared, tmp_path):
    tiles = road_tiles.open_tiles(prepared[0])
    save_npz(tmp_path / "a.npz", tiles)
    exported = load_npz(tmp_path / "a.npz")
    assert (exported.name, exported.spec) == (prepared[1], tiles.spec)
    for split in ("train", "validation", "test"):
        jax.tree.map(np.testing.assert_array_equal, exported.split(split), tiles.split(split))
    source = tfds.data_source(prepared[1], split="test", data_dir=prepared[0])
    np.testing.assert_array_equal(exported.centres["test"](), [one["centre"] for one in source])
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:999])
    with pytest.raises(UserError, match="damaged"):
        load_npz(tmp_path / "a.npz")


def test_a_changed_source_or_option_changes_the_name(town, tmp_path):
    path, table = tmp_path / "a.shp", gpd.read_file(town)
    table.to_file(path)
    options = [{}, {"tiles": "released"}, {"road_classes": ["all"]}, {"translations": 2}]
    names = [road_tiles.make_config([path], **one).name for one in options]
    assert road_tiles.make_config([path]).name == names[0]
    table.assign(highway="primary").to_file(tmp_path / "b.shp")
    shutil.copy(tmp_path / "b.dbf", tmp_path / "a.dbf")
    assert len({*names, road_tiles.make_config([path]).name}) == 5


def test_missing_datasets_are_named(prepared, tmp_path):
    with pytest.raises(UserError, match="run `prepare` first"):
        road_tiles.open_tiles(tmp_path)
    with pytest.raises(UserError, match="it has paper_"):
        road_tiles.open_tiles(prepared[0], "road_tiles/other")
