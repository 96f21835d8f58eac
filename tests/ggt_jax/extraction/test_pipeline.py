import geopandas as gpd
import networkx as nx
import numpy as np
import pyproj
import pytest
import rasterio.features
import shapely
from affine import Affine

import ggt_jax
from ggt_jax.extraction import sample, tracers
from streetgraph.errors import UserError

CROSSING = [[(-9, 60), (269, 90)], [(170, -9), (150, 209)]]


def as_shape(network):
    return shapely.multilinestrings(network.lines)


def degrees(network):
    return sorted(network.nodes_to_geodataframe().degree)


def test_a_crossing_in_pixel_coordinates(draw):
    network = ggt_jax.extract(draw(CROSSING))
    truth = shapely.MultiLineString(CROSSING) & shapely.box(0, 0, 260, 200)
    assert network.crs is None and degrees(network) == [1, 1, 1, 1, 4]
    assert as_shape(network).hausdorff_distance(truth) < 2
    assert network.lengths.sum() == pytest.approx(truth.length, rel=0.01)
    assert (network.confidences > 0.6).all() and (network.confidences <= 1).all()


@pytest.mark.parametrize("resolution", [0.3, 2.0])
def test_resolution_sets_the_scale_but_not_the_coordinates(draw, resolution):
    lines, shape = (
        np.divide(CROSSING, resolution),
        (round(200 / resolution), round(260 / resolution)),
    )
    network = ggt_jax.extract(draw(lines, shape, 7 / resolution), resolution=resolution)
    truth = shapely.multilinestrings(lines) & shapely.box(0, 0, *shape[::-1])
    assert as_shape(network).hausdorff_distance(truth) * resolution < 2.5
    assert network.lengths.sum() == pytest.approx(truth.length * resolution, rel=0.01)


@pytest.mark.parametrize(
    "lines",
    [
        [[(-9, 90), (269, 100)], [(-9, 100), (269, 110)]],
        [[(-9, 100), (120, 100)], [(131, 100), (269, 100)]],
        [[(-9, 60), (269, 60)], [(130, 71), (130, 209)]],
        [[(-9, 90), (120, 90), (120, -9)], [(269, 104), (134, 104), (134, 209)]],
    ],
    ids=["parallel", "end to end", "short of a junction", "corner to corner"],
)
def test_roads_that_are_apart_stay_apart(draw, lines):
    assert degrees(ggt_jax.extract(draw(lines))) == [1, 1, 1, 1]


def test_a_gap_is_bridged_if_it_shows_a_trace_or_is_allowed(draw):
    whole = draw([[(-9, 100), (269, 100)]]) / 255
    in_gap = np.abs(np.arange(260) - 130) < 4
    assert degrees(ggt_jax.extract(whole * ~in_gap)) == [1, 1, 1, 1]
    assert degrees(ggt_jax.extract(whole * ~in_gap, max_gap=10)) == [1, 1]
    assert degrees(ggt_jax.extract(whole * np.where(in_gap, 0.1, 1))) == [1, 1]


def test_a_slanting_road_leaves_the_map_where_its_middle_does(draw):
    road = shapely.LineString([(-20, 60), (200, -20)])
    network = ggt_jax.extract(draw([road.coords]))
    assert as_shape(network).hausdorff_distance(road & shapely.box(0, 0, 260, 200)) < 4


def test_a_ring_stays_a_loop(draw):
    ring = shapely.Point(130, 100).buffer(70).exterior
    network = ggt_jax.extract(draw([ring.coords]))
    assert degrees(network) == [2]
    assert network.lengths[0] == pytest.approx(ring.length, rel=0.02)


@pytest.mark.parametrize("method", ["model", "skeleton"])
def test_blocks_leave_no_seams(draw, monkeypatch, method):
    mask = draw([*CROSSING, [(-9, 128), (269, 128)], [(100, 100), (156, 156)]])
    whole = ggt_jax.extract(mask, method=method)
    monkeypatch.setattr(tracers, "_BLOCK_PIXELS", 64)
    monkeypatch.setattr(tracers, "_VOTE_TILES", 1)
    pieced = ggt_jax.extract(mask, method=method)
    assert degrees(pieced) == degrees(whole)
    assert as_shape(pieced).hausdorff_distance(as_shape(whole)) < 0.5


@pytest.mark.parametrize("method", ["model", "tuned_skeleton"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (90, 90)])
def test_empty_masks_give_empty_networks(shape, method):
    network = ggt_jax.extract(np.zeros(shape), method=method)
    assert network.summary()["edges"] == 0 and len(network.to_networkx()) == 0


@pytest.mark.parametrize(
    ("crs", "lon_lat", "pixel"),
    [
        (4326, (24.9, 60.2), Affine.scale(9e-6, -9e-6)),
        (3857, (24.9, 60.2), Affine.scale(2, -2)),
        (2263, (-74.0, 40.7), Affine.scale(3, -3)),
        (32722, (-51.2, -30.0), Affine.scale(1, 1)),
        (32631, (1.44, 43.6), Affine.rotation(30) @ Affine.scale(0.5, -0.5)),
    ],
    ids=["degrees", "mercator", "feet", "south up", "rotated"],
)
def test_roads_land_in_their_place_on_earth(save, crs, lon_lat, pixel):
    local = pyproj.CRS(proj="tmerc", lon_0=lon_lat[0], lat_0=lon_lat[1], ellps="WGS84")
    truth = gpd.GeoSeries(
        shapely.linestrings([[(-70, -10), (70, 20)], [(0, 5), (10, -80)]]), crs=local
    )
    centre = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*lon_lat)
    transform = Affine.translation(*centre) @ pixel @ Affine.translation(-250, -250)
    mask = rasterio.features.rasterize(
        truth.buffer(3.5).to_crs(crs), (500, 500), transform=transform, dtype="uint8"
    )
    network = ggt_jax.extract(save(mask, crs=crs, transform=transform))
    assert (
        network.to_geodataframe().to_crs(local).union_all().hausdorff_distance(truth.union_all())
        < 3
    )
    assert network.lengths.sum() == pytest.approx(truth.length.sum(), rel=0.03)


def test_adjoining_files_join_and_distant_ones_are_kept(draw, save):
    mask = draw(CROSSING)
    parts = {0: mask[:, :101], 101: mask[:, 101:], 50_000: mask}
    files = [
        save(part, f"{east}.tif", transform=Affine(1, 0, 374_000 + east, 0, -1, 4_829_000))
        for east, part in parts.items()
    ]
    assert degrees(ggt_jax.extract(files)) == [1] * 8 + [4] * 2
    with pytest.raises(UserError, match="extract it alone"):
        ggt_jax.extract([files[0], mask])


def test_a_vrt_gives_one_network(draw, save, tmp_path):
    mask, sources = draw(CROSSING), ""
    for east, part in {0: mask[:, :130], 130: mask[:, 130:]}.items():
        size = 'yOff="0" xSize="130" ySize="200"'
        sources += f"""<SimpleSource><SourceFilename>{save(part, f"{east}.tif")}</SourceFilename>
            <SrcRect xOff="0" {size}/><DstRect xOff="{east}" {size}/></SimpleSource>"""
    (tmp_path / "all.vrt").write_text(
        f"""<VRTDataset rasterXSize="260" rasterYSize="200"><SRS>EPSG:32631</SRS>
        <GeoTransform>374000, 1, 0, 4829000, 0, -1</GeoTransform>
        <VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>"""
    )
    joined, whole = ggt_jax.extract(tmp_path / "all.vrt"), ggt_jax.extract(save(mask))
    assert degrees(joined) == [1, 1, 1, 1, 4] and as_shape(joined).equals(as_shape(whole))


@pytest.mark.parametrize("resolution", [0, float("nan"), 1e-5, 500])
def test_an_impossible_resolution_is_refused(draw, resolution):
    with pytest.raises(UserError, match="--resolution"):
        ggt_jax.extract(draw(CROSSING), resolution=resolution)


def test_the_sample_town_is_recovered(tmp_path):
    sample.write_sample_mask(tmp_path / "town.tif")
    network = ggt_jax.extract(tmp_path / "town.tif")
    truth = gpd.GeoSeries([sample.sample_roads()]).affine_transform(
        [1, 0, 0, -1, 374_000, 4_829_000]
    )
    assert ggt_jax.score(truth, network, planar=True)["apls"] > 0.93
    assert nx.is_connected(network.to_networkx())


def test_las_vegas_lands_on_its_centrelines(shared):
    folder = shared / "data/roads/imagery/spacenet"
    scores = ggt_jax.score(
        folder / "vegas_pan_roads.geojson", ggt_jax.extract(folder / "vegas_pan_mask.tif")
    )
    assert scores["apls"] > 0.9 and scores["topo_f1"] > 0.9


def test_a_real_unet_map_beats_the_plain_skeleton(shared):
    folder = shared / "data/roads/imagery/massachusetts"
    truth = ggt_jax.extract(folder / "masks/scene_02.png", method="skeleton")
    model, skeleton = (
        ggt_jax.score(
            truth, ggt_jax.extract(folder / "predictions/scene_02.jpg", method=method), planar=True
        )
        for method in ("model", "skeleton")
    )
    assert model["apls"] > skeleton["apls"] + 0.05


@pytest.mark.parametrize(
    "name",
    [
        "spacenet/vegas_img0_rgba.tif",
        "spacenet/vegas_pan_uint16.tif",
        "massachusetts/images/scene_01.jpg",
    ],
)
def test_real_photos_are_refused(shared, name):
    with pytest.raises(UserError, match="photo"):
        ggt_jax.extract(shared / "data/roads/imagery" / name)
