import geopandas as gpd
import networkx as nx
import numpy as np
import osmnx
import pyproj
import pytest
import shapely

from ggt_jax import RoadNetwork, write_network
from ggt_jax.roads.reading import read_roads

PATHS = [[(0, 0), (100, 0)], [(100, 0), (100, 50)], [(100, 50), (160, 50), (160, 0), (100, 0)]]
LINES = np.array([shapely.LineString(np.add(path, (374_000, 4_829_000))) for path in PATHS])
NETWORK = RoadNetwork(LINES, shapely.length(LINES), np.array([0.9, 0.8, 0.7]), pyproj.CRS(32631))
TABLES = ["a.geojson", "a.gpkg", "a.shp", "a.parquet"]


def read(path):
    layer = "edges" if path.suffix == ".gpkg" else None
    return gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path, layer=layer)


@pytest.mark.parametrize("name", TABLES)
def test_written_files_can_be_routed_on(tmp_path, name):
    write_network(NETWORK, tmp_path / name)
    roads = read(tmp_path / name)
    assert roads.crs.to_epsg() == (4326 if name.endswith("geojson") else 32631)
    assert list(roads.confidence) == [0.9, 0.8, 0.7]
    assert shapely.equals_exact(roads.to_crs(32631).geometry, LINES, 0.01).all()
    assert (
        roads.geometry[0].coords[-1] == roads.geometry[1].coords[0] == roads.geometry[2].coords[-1]
    )
    graph = nx.from_pandas_edgelist(roads, "u", "v", "length", nx.MultiGraph)
    assert nx.shortest_path_length(graph, roads.u[0], roads.v[1], "length") == 150


def test_a_geopackage_has_a_nodes_layer(tmp_path):
    write_network(NETWORK, tmp_path / "a.gpkg")
    nodes, roads = (
        gpd.read_file(tmp_path / "a.gpkg", layer="nodes").set_index("id"),
        read(tmp_path / "a.gpkg"),
    )
    assert list(nodes.geometry[roads.u]) == list(shapely.get_point(LINES, 0))
    assert sorted(nodes.degree) == [1, 2, 3]


def test_osmnx_loads_and_routes_the_graphml(tmp_path):
    write_network(NETWORK, tmp_path / "a.graphml")
    graph = osmnx.load_graphml(tmp_path / "a.graphml")
    for origin, goal in [(0, 2), (2, 0)]:
        route = osmnx.routing.route_to_gdf(graph, osmnx.shortest_path(graph, origin, goal))
        assert route["length"].sum() == route.length.sum() == 150
        assert route.geometry.iloc[0].coords[0] == (
            graph.nodes[origin]["x"],
            graph.nodes[origin]["y"],
        )
    assert osmnx.projection.project_graph(graph, to_latlong=True).nodes[0]["y"] == pytest.approx(
        43.6, abs=0.01
    )
    assert len(read_roads(tmp_path / "a.graphml")) == 6


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_pixel_network_replaces_an_earlier_one_wholly(tmp_path, name):
    write_network(NETWORK, tmp_path / name)
    write_network(RoadNetwork(np.empty(0, object), np.zeros(0), np.zeros(0), None), tmp_path / name)
    assert read(tmp_path / name).empty and not (tmp_path / "a.prj").exists()
