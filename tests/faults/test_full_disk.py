import contextlib
import errno
import os
import resource

import numpy as np
import pyproj
import pytest
import shapely
from etils import epath
from tensorboardX import record_writer

from ggt_cli.main import main
from ggt_jax import RoadNetwork, write_network
from streetgraph import records
from streetgraph.errors import UserError
from streetgraph.training.board import Board


def network(count):
    lines = shapely.linestrings(np.random.default_rng(0).uniform(4e5, 5e5, (count, 3, 2)))
    return RoadNetwork(lines, shapely.length(lines), np.ones(count), pyproj.CRS(32631))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextlib.contextmanager
def room_for(size):
    """No file may grow past `size`, which takes no privileges, unlike a small disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet", "graphml"])
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_network_that_does_not_fit_leaves_the_earlier_one(tmp_path, suffix, share):
    write_network(network(20), tmp_path / f"whole/a.{suffix}")
    needed = max(map(len, contents(tmp_path / "whole").values()))
    needed *= 0.6 if suffix == "gpkg" else 1  # Its spatial indexes come last, and are optional.
    write_network(network(3), tmp_path / f"earlier/a.{suffix}")
    before = contents(tmp_path / "earlier")
    with pytest.raises((OSError, UserError)), room_for(int(share * needed)):
        write_network(network(20), tmp_path / f"earlier/a.{suffix}")
    assert contents(tmp_path / "earlier") == before


def test_logs_that_do_not_fit_stop_the_run(tmp_path, monkeypatch):
    with open("/dev/full", "wb", buffering=0) as full:
        monkeypatch.setattr(record_writer, "open_file", lambda _: full)
        with pytest.raises(OSError, match="No space"):
            Board(epath.Path(tmp_path), 1).add("train", {"loss": 1.0}, 1)


def test_any_librarys_word_for_it_becomes_one_line(town, tmp_path, monkeypatch, capsys):
    def write(*_):
        raise RuntimeError(f"write() failed: {os.strerror(errno.ENOSPC)}; at byte 0")

    monkeypatch.setattr(records._UploadingWriter, "write", write)
    assert main(["prepare", str(town), f"--data_dir={tmp_path}", "--translations=1"]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"ggt: {tmp_path}: the disk is full")
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]
