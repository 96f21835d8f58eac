"""`gs://` directories. Each library's own client is replaced by one that uses a local folder."""

import os
import socket
from pathlib import Path

import fsspec
import pytest
from array_record.python import array_record_module
from etils.epath import backend, gpath
from fsspec.implementations.local import LocalFileSystem
from orbax.checkpoint._src.path import gcs_utils
from tensorboardX import record_writer

from civic_cli.main import main as civic
from civic_issues.loading import load_scene_graphs
from ggt_cli.main import main as ggt


class Store(fsspec.AbstractFileSystem):
    """Like a bucket, it has a folder only while there is a file in it."""

    protocol, cachable = ("gs", "gcs"), False

    def __init__(self, root):
        super().__init__()
        self.root = root

    def local(self, path):
        return self.root / self._strip_protocol(os.fspath(path))

    def info(self, path, **_):
        local, name = self.local(path), self._strip_protocol(path)
        if local.is_file():
            return {**LocalFileSystem().info(local), "name": name}
        if "/" not in name or any(one.is_file() for one in local.rglob("*")):
            return {"name": name, "type": "directory", "size": 0}
        raise FileNotFoundError(path)

    def ls(self, path, detail=True, **_):
        names = [str(one.relative_to(self.root)) for one in self.local(path).glob("*")]
        return [self.info(name) if detail else name for name in names if self.exists(name)]

    def _open(self, path, mode="rb", **_):
        return LocalFileSystem(auto_mkdir=True).open(self.local(path), mode)

    def cp_file(self, source, target, **_):
        if self.isfile(source):
            self.pipe_file(target, self.cat_file(source))

    def _rm(self, path):
        if self.isfile(path):
            self.local(path).unlink()
        elif self.exists(path):
            raise IsADirectoryError(path)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    store = Store(tmp_path / "store")
    reader = array_record_module.ArrayRecordReader

    class Logs:
        open = staticmethod(lambda path: store.open(path, "wb"))
        directory_check = staticmethod(lambda path: None)

    monkeypatch.setattr(socket.socket, "connect", lambda _, to: pytest.fail(f"connects to {to}"))
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
    monkeypatch.setattr(backend.fsspec_backend, "_get_filesystem", lambda _: store)
    monkeypatch.setattr(
        array_record_module,
        "ArrayRecordReader",
        lambda path, *x, **y: reader(str(store.local(path)), *x, **y),
    )
    monkeypatch.setattr(gcs_utils, "is_hierarchical_namespace_enabled", lambda _: False)
    monkeypatch.setattr(
        gcs_utils,
        "get_kvstore_for_gcs",
        lambda path: {"driver": "file", "path": str(store.local(path))},
    )
    monkeypatch.setitem(record_writer.REGISTERED_FACTORIES, "gs", Logs)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield store.local("gs://bucket")
    assert not list(Path().iterdir()), "an address was taken for a local path"


def test_roads_from_prepare_to_a_resumed_run(bucket, town, training, alone, assert_same_weights):
    places = ["--data_dir=gs://bucket/data", "--workdir=gs://bucket/run"]
    assert ggt(["prepare", str(town), places[0], "--translations=2"]) == 0
    assert ggt([*training, *places, "--steps=3"]) == 0
    assert ggt([*training, *places]) == 0
    assert_same_weights("gs://bucket/run", alone)
    assert sorted(one.name for one in (bucket / "run/checkpoints").iterdir()) == ["3", "6"]
    assert list((bucket / "run/logs").iterdir())


def test_civic_records(bucket, scene_graphs):
    assert civic(["prepare", str(scene_graphs), "--data_dir=gs://bucket/data"]) == 0
    names = [one.name for one in load_scene_graphs("gs://bucket/data", None, "train")]
    assert len(names) > 64 and len(set(names)) == len(names)
