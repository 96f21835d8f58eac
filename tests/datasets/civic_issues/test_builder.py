import dataclasses

import numpy as np
import pytest
from PIL import Image

from civic_issues import builder, loading
from civic_jax.annotations.records import LabelledPhoto
from civic_jax.scene_graphs.graph import Edge, SceneGraph
from civic_jax.triples.files import TripleRecord
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS

BOXES = np.array([[0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1]], np.float32)
BOTH = frozenset(["crack", "nid-de-poule é"])
# WebP and BMP files can end in zero bytes, which NumPy's strings would drop.
BOXED = LabelledPhoto("s/a", "s", b"\xff\0photo\0\0", tuple(sorted(BOTH)), BOXES, BOTH, BOTH)
CLEAN = LabelledPhoto("s/b", "s", b"", (), BOXES[:0], frozenset(), BOTH)


def assert_same(found, expected):
    np.testing.assert_equal(list(map(vars, found)), list(map(vars, expected)))


def test_each_kind_comes_back_as_it_went_in(tmp_path):
    graph = SceneGraph("1.jpg", ("car", "road"), BOXES, (Edge(0, "on", 1),), "test")
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    triples = (Triple("garbage", "on", "street"), Triple("bag", "near", "tree"))
    complaints = [TripleRecord(triples, f"text {i % 10}") for i in range(20)]
    complaints.append(TripleRecord((), "with a photo", tmp_path / "a.png"))
    builder.prepare(builder.boxes_config({"train": [BOXED, CLEAN]}), tmp_path)
    builder.prepare(builder.scene_graphs_config([graph]), tmp_path)
    name = builder.prepare(builder.triples_config(complaints), tmp_path)

    assert_same(loading.load_labelled_photos(tmp_path, None, "train"), [BOXED, CLEAN])
    assert loading.load_labelled_photos(tmp_path, None, "test") == []
    assert_same(loading.load_scene_graphs(tmp_path, None, "test"), [graph])
    splits = [loading.load_triples(tmp_path, name, split) for split in SPLITS]
    assert sorted(x[:2] for split in splits for x in split) == sorted(x[:2] for x in complaints)
    assert sum(len({one.text for one in split}) for split in splits) == 11
    with pytest.raises(UserError, match="not a boxes dataset"):
        loading.load_labelled_photos(tmp_path, name, "train")


def test_a_shard_that_is_cut_short_is_named(tmp_path):
    builder.prepare(builder.boxes_config({"train": [BOXED, CLEAN]}), tmp_path)
    (shard,) = tmp_path.rglob("*.array_record-*")
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(UserError, match="damaged"):
        loading.load_labelled_photos(tmp_path, None, "train")


def test_the_name_changes_with_anything_in_the_records():
    changes = [{}, {"boxes": BOXES / 2}, {"photo": b"x"}, {"labelled_classes": frozenset()}]
    splits = [{"train": [dataclasses.replace(BOXED, **change)]} for change in changes]
    assert len({builder.boxes_config(x).name for x in [*splits, {"test": [BOXED]}]}) == 5
