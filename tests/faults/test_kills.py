"""Training and describing are killed in their own tests, beside their loops."""

import signal

import geopandas as gpd

from ggt_cli.main import main
from road_tiles import open_tiles

AT_EACH_MOVE = """
import os, signal, sys
import numpy as np, pyogrio, shapely
from ggt_jax import RoadNetwork, write_network

def write(count, path):
    lines = shapely.linestrings(np.arange(4.0 * count).reshape(count, 2, 2))
    write_network(RoadNetwork(lines, np.full(count, float(count)), np.ones(count), None), path)

for survived in range(6):
    path = f"{sys.argv[1]}/{survived}/roads.shp"
    write(2, path)
    if not os.fork():
        moves = iter(range(survived))
        def die(event, _):
            if event == "os.rename" and next(moves, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        write(5, path)
        os._exit(0)
    os.wait()
"""
AFTER_A_SHARD = """
import os, signal, sys
from ggt_cli.main import main
from streetgraph.records import _UploadingWriter as Writer
write = Writer.write
Writer.write = lambda *shard: (write(*shard), os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[1:])
"""


def test_a_shapefile_is_never_a_mix_of_two_runs(tmp_path, run_python):
    assert run_python(AT_EACH_MOVE, tmp_path).returncode == 0
    tables = [gpd.read_file(file) for file in tmp_path.glob("*/roads.shp")]
    assert 0 < len(tables) < 6
    assert all((table["length"] == len(table)).all() for table in tables)


def test_a_killed_prepare_leaves_no_dataset_and_a_rerun_finishes(
    town, tmp_path, run_python, capsys
):
    command = ["prepare", str(town), f"--data_dir={tmp_path}", "--translations=1"]
    assert run_python(AFTER_A_SHARD, *command).returncode == -signal.SIGKILL
    assert main(["evaluate", f"--data_dir={tmp_path}", "--method=skeleton"]) == 1
    assert "run `prepare` first" in capsys.readouterr().err
    assert main(command) == 0
    assert len(open_tiles(tmp_path).split("train").nodes) > 20
    assert not list(tmp_path.rglob("incomplete*"))
