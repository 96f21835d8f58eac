import importlib.util
import sys

import grpc._server
import pytest
import tensorflow_datasets as tfds

from civic_cli.main import main as civic
from ggt_cli.main import main as ggt

BEAM = (
    "--beam=--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner "
    "--direct_running_mode=multi_processing --direct_num_workers=2"
)
TFDS_BUILD = """
import os
os.environ["NO_GCE_CHECK"] = "true"
from tensorflow_datasets.scripts.cli import main
main.launch_cli()
"""


def records(data_dir):
    (info,) = data_dir.glob("*/*/*/dataset_info.json")
    builder = tfds.builder_from_directory(info.parent)
    raw = tfds.decode.DeserializeMethod.RAW_BYTES
    sources = builder.as_data_source(deserialize_method=raw)
    parse = tfds.proto.tf_example_pb2.Example.FromString
    splits = {split: [parse(row) for row in source] for split, source in sources.items()}
    assert len(splits["train"]) > 64
    return builder.builder_config.name, splits


@pytest.fixture
def ports(monkeypatch):
    """Keeps the runner's servers on loopback, and lists them."""
    pytest.importorskip("apache_beam")
    bind, bound = grpc._server._Server.add_insecure_port, []

    def on_loopback(server, address):
        bound.append(bind(server, "127.0.0.1:0"))
        return bound[-1]

    monkeypatch.setattr(grpc._server._Server, "add_insecure_port", on_loopback)
    return bound


def test_beam_writes_the_same_tiles(town, tiles, tmp_path, ports):
    assert ggt(["prepare", str(town), f"--data_dir={tmp_path}", "--translations=2", BEAM]) == 0
    assert ports and records(tmp_path) == records(tiles)


def test_beam_writes_the_same_civic_records(scene_graphs, tmp_path, ports):
    assert civic(["prepare", str(scene_graphs), f"--data_dir={tmp_path}/plain"]) == 0
    assert not ports
    assert civic(["prepare", str(scene_graphs), f"--data_dir={tmp_path}/beam", BEAM]) == 0
    assert ports and records(tmp_path / "beam") == records(tmp_path / "plain")


def test_beam_needs_a_runner_and_its_extra(scene_graphs, tmp_path, ports, monkeypatch, capsys):
    command = ["prepare", str(scene_graphs), f"--data_dir={tmp_path}"]
    assert civic([*command, "--beam=--direct_num_workers=2"]) == 1
    assert "must name a runner" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "apache_beam.options", None)
    assert civic([*command, BEAM]) == 1
    assert "pip install '.[beam]'" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["road_tiles", "civic_issues"])
def test_a_tfds_name_can_hold_the_sources(name, town, scene_graphs, tmp_path, run_python):
    command, source, option = {
        "road_tiles": (ggt, town, "tiles=released"),
        "civic_issues": (civic, scene_graphs, "kind=scene_graphs"),
    }[name]
    assert command(["prepare", str(source), f"--data_dir={tmp_path}/ours", f"--{option}"]) == 0
    dataset = f"{name}/sources={source},{option}"
    assert tfds.builder(dataset, data_dir=tmp_path / "ours").is_prepared()
    if not importlib.util.find_spec("tensorflow"):
        return  # The command itself needs the `tfds` extra.
    flags = [f"--imports={name}", f"--data_dir={tmp_path}/theirs"]
    built = run_python(TFDS_BUILD, "build", dataset, *flags)
    assert built.returncode == 0, built.stderr
    assert records(tmp_path / "theirs") == records(tmp_path / "ours")
