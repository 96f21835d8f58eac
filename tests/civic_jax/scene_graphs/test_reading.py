import json

import pytest

from civic_jax.scene_graphs.reading import holds_scene_graphs, read_scene_graphs
from streetgraph.errors import UserError


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def named(graph):
    return {(graph.labels[s], predicate, graph.labels[o]) for s, predicate, o in graph.relations}


def test_vrd_boxes_are_reordered_and_repeated_objects_joined(tmp_path):
    car, road = {"category": 0, "bbox": [10, 20, 30, 50]}, {"category": 1, "bbox": [5, 90, 0, 80]}
    relations = [
        {"subject": car, "predicate": 0, "object": road},
        {"subject": road, "predicate": 1, "object": car},
    ]
    write(
        tmp_path,
        objects=["car", "road"],
        predicates=["on", "under"],
        annotations_test={"A.jpg": relations, "empty.jpg": []},
    )
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.JPG").touch()
    (graph,) = read_scene_graphs(tmp_path, photos=tmp_path)
    assert graph.boxes.tolist() == [[30, 10, 50, 20], [0, 5, 80, 90]]
    assert named(graph) == {("car", "on", "road"), ("road", "under", "car")}
    assert (graph.split, graph.photo) == ("test", tmp_path / "photos/a.JPG")


def test_visual_genome_files_agree_and_merged_objects_are_one(tmp_path, caplog):
    bag = {"object_id": 1, "name": "Bag", "x": 1, "y": 2, "w": 3, "h": 4}
    road = {"object_id": 2, "names": ["road"], "x": 0, "y": 0, "w": 9, "h": 9}
    merged = {**road, "object_id": 7, "merged_object_ids": [2]}
    inline = {"subject": bag, "predicate": "ON", "object": road}
    region = {
        "objects": [bag, road],
        "relationships": [{"subject_id": 1, "predicate": "ON", "object_id": 2}],
    }
    write(
        tmp_path,
        objects=[{"image_id": 5, "objects": [merged]}],
        relationships=[{"image_id": 5, "relationships": [inline]}, {"relationships": [inline]}],
        region_graphs=[{"image_id": 5, "regions": [region]}],
    )
    for path in (tmp_path, tmp_path / "region_graphs.json"):
        (graph,) = read_scene_graphs(path)
        assert graph.boxes.tolist() == [[0, 0, 9, 9], [1, 2, 4, 6]]
        assert named(graph) == {("bag", "on", "road")}
    assert "skipped 1 records without an image_id" in caplog.text


def test_other_json_is_refused(tmp_path):
    assert not holds_scene_graphs(write(tmp_path, annotations_train={"images": []}))
    with pytest.raises(UserError, match="native files"):
        read_scene_graphs(write(tmp_path, relationships=[{"image_id": 1}]))


def test_real_sets_have_the_published_images(shared):
    folder = shared / "data/civic/scene_graphs"
    published = json.loads((folder / "vrd/annotations_test.json").read_text())
    tests = {graph.name for graph in read_scene_graphs(folder / "vrd") if graph.split == "test"}
    assert tests == {name for name, relations in published.items() if relations}
    assert len(read_scene_graphs(folder / "vg_native")) == 49
