import collections
import functools
import http.server
import io
import os
import pickle
import shutil
import tarfile
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds

import road_tiles
from ggt_cli.main import main
from road_tiles import official, plain_pickles

IDS = {"train": [3, 4, 1_000_000], "valid": [7, 8], "test": [9]}


def tile(number, nodes=5):
    """A path along y = 0.25 from right to left, in the types that NumPy code leaves behind."""
    return {
        "nodes": [(np.float64(x), 0.25) for x in np.linspace(1, -1, nodes)],
        "edges": [[node, node + 1, 77] for node in range(nodes - 1)],
        "coordinates": (1.4 + number * 1e-7, 43.6),
        "bfs_nodes_adj": np.eye(3),
    }


def write_archive(path, changes=()):
    image = np.ones((1, 64, 64), np.float32)
    image[0, 23:25] = -1
    pickles = {}
    for stem, ids in IDS.items():
        pickles[stem] = collections.defaultdict(dict, {number: tile(number) for number in ids})
        pickles[f"{stem}_images"] = {f"{number:07d}": image.copy() for number in ids}
    pickles.update(changes)
    with tarfile.open(path, "w:xz") as archive:
        for stem, content in pickles.items():
            if content is not None:
                data = pickle.dumps(content, protocol=3)
                member = tarfile.TarInfo(f"./0.001/{stem}.pickle")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The folder that a loopback server shows. It stands in for the authors' address too."""
    folder = tmp_path / "served"
    folder.mkdir()

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Quiet, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/{official.ARCHIVE}"
        monkeypatch.setattr(official, "URL", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.mark.parametrize("way", ["download", "address", "manual", "file"])
def test_the_archive_keeps_its_splits_graphs_and_images(served, tmp_path, capsys, way):
    archive, data = write_archive(tmp_path / official.ARCHIVE), tmp_path / "data"
    if way != "file":
        folder = data / "downloads" / "manual" if way == "manual" else served
        folder.mkdir(parents=True, exist_ok=True)
        shutil.move(archive, folder)
    source = {"address": official.URL, "file": str(archive)}.get(way, "official")
    assert main(["prepare", source, f"--data_dir={data}"]) == 0
    name = capsys.readouterr().out.strip()
    for split, ids in zip(("train", "validation", "test"), IDS.values(), strict=True):
        found = list(tfds.data_source(name, split=split, data_dir=data))
        assert sorted(round((one["centre"][0] - 1.4) * 1e7) for one in found) == ids
        assert found[0]["nodes"].tolist() == [[x, 0.25] for x in (-1, -0.5, 0, 0.5, 1)]
        assert found[0]["edges"].tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]
        assert found[0]["image"][22:26, 0, 0].tolist() == [0, 255, 255, 0]
    assert road_tiles.open_tiles(data).split("train").edge_count.tolist() == [4, 4, 4]


def test_tiles_past_the_filter_are_counted(tmp_path, capsys):
    archive = write_archive(tmp_path / "a.tar.xz", {"valid": {7: tile(7), 8: tile(8, nodes=10)}})
    assert main(["prepare", str(archive), f"--data_dir={tmp_path}"]) == 0
    assert "skipped 1 tiles" in capsys.readouterr().err


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"test": MakesAFolder()}, ["a.tar.xz"], "mkdir', which is not plain data"),
        ({"test": np.array([{}])}, ["a.tar.xz"], "array of type object"),
        ({"valid_images": None}, ["a.tar.xz"], "no 0.001/valid_images.pickle"),
        ({"test_images": {}}, ["a.tar.xz"], "the test tiles"),
        ({"test": {9: {**tile(9), "edges": [[0, 5, 1]]}}}, ["a.tar.xz"], "the test tiles"),
        ({}, ["cut.tar.xz"], "cut.tar.xz is damaged"),
        ({}, ["gone.tar.xz"], "gone.tar.xz"),
        ({}, ["a.tar.xz", "--tiles=metric"], "already cut"),
        ({}, ["official"], "save the archive as"),
    ],
)
def test_a_bad_archive_gets_one_line(tmp_path, monkeypatch, capsys, changes, arguments, cause):
    monkeypatch.chdir(tmp_path)
    whole = write_archive(tmp_path / "a.tar.xz", changes).read_bytes()
    (tmp_path / "cut.tar.xz").write_bytes(whole[: len(whole) // 2])
    assert main(["prepare", *arguments, "--data_dir=data"]) == 1
    errors = capsys.readouterr().err
    assert cause in errors and errors.count("\n") == 1
    assert not (tmp_path / "made").exists() and not list(tmp_path.glob("**/dataset_info.json"))


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_plain_pickles_equal_the_standard_ones(protocol):
    grid = np.arange(12).reshape(3, 4)
    values = [grid, grid.T, grid.astype(">f4"), grid > 4, np.float32(1.5), np.int64(-3)]
    loaded = plain_pickles.load(io.BytesIO(pickle.dumps(values, protocol)))
    for ours, expected in zip(loaded, values, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), expected)
