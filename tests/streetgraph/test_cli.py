import importlib
import os
import re
import resource
import sys

import numpy as np
import pytest
import rasterio

import civic_cli.main
import ggt_cli.main
from ggt_jax.models.catalogue import build_model

PROGRAMS = {"ggt": ggt_cli.main, "civic": civic_cli.main}
EVERY_HELP = """
import sys
sys.modules.update(dict.fromkeys(["jax", "numpy", "pandas", "PIL", "tqdm"]))
import civic_cli.main, ggt_cli.main
for program in (civic_cli.main, ggt_cli.main):
    for command in program.COMMANDS:
        assert program.main([command, "--help"]) == 0
"""


def test_no_help_imports_a_slow_library(run_python):
    result = run_python(EVERY_HELP)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("program", "command"), [(name, x) for name, one in PROGRAMS.items() for x in one.COMMANDS]
)
def test_help_has_an_example_and_that_commands_flags(capsys, program, command):
    assert PROGRAMS[program].main([command, "--help"]) == 0
    summary, _, listed = capsys.readouterr().out.partition("\nflags:")
    own = set(importlib.import_module(f"{program}_cli.{command}").FLAGS)
    assert set(re.findall(r"^  --(\w+):", listed, re.MULTILINE)) == own
    (example, *_) = re.findall(rf"example: {program} {command}(.*)", summary)
    assert set(re.findall(r" --(\w+)", example)) <= {*own, "flagfile"}


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [
        ("ggt figures --data_dir=a --checkpoint=b --output_dir=c", "matplotlib", "figures"),
        ("civic serve", "uvicorn", "serve"),
    ],
)
def test_a_missing_extra_names_its_install_command(monkeypatch, capsys, line, module, extra):
    for name in list(sys.modules):
        if name.startswith((module, "ggt_jax.reproduction.figures")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    program, *arguments = line.split()
    assert PROGRAMS[program].main(arguments) == 1
    assert f"pip install '.[{extra}]'" in capsys.readouterr().err


def test_a_recipe_may_follow_its_flag_after_a_space(capsys):
    assert (
        ggt_cli.main.main(["train", "--flagfile", "mlp", "--data_dir=no.npz", "--workdir=a"]) == 1
    )
    assert "no.npz: No such file" in capsys.readouterr().err


def test_a_whole_number_serves_for_a_float_setting():
    assert build_model("ggt", {"tile_metres": 100}).config.tile_metres == 100.0


def test_more_masks_than_may_be_open_by_default_go_to_a_path_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    files = [f"{index}.tif" for index in range(70)]
    for index, file in enumerate(files):
        place = rasterio.Affine(1, 0, 374_000 + 8 * index, 0, -1, 4_829_000)
        with rasterio.open(file, "w", "GTiff", 8, 40, 1, 32631, place, "uint8") as raster:
            raster.write(np.pad(np.ones((6, 8), np.uint8), ((17, 17), (0, 0))), 1)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    assert ggt_cli.main.main(["extract", *files, "--method=skeleton", "--output=~/a.gpkg"]) == 0
    assert (tmp_path / "home/a.gpkg").exists()
