import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def run_python():
    """Runs a Python program in a fresh process, on a number of simulated devices."""

    def run(program, *arguments, devices=1):
        environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        command = [sys.executable, "-c", program, *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """A GeoPackage of crooked streets, 1.3 km square, with a `highway` column."""
    import geopandas as gpd
    import numpy as np
    import shapely

    random = np.random.default_rng(0)
    corners = np.moveaxis(np.mgrid[:13, :13], 0, -1) * 110.0 + random.normal(0, 12, (13, 13, 2))
    corners += (374_000, 4_829_000)
    lines = [*shapely.linestrings(corners), *shapely.linestrings(corners.swapaxes(0, 1))]
    classes = ["footway", *["residential"] * (len(lines) - 1)]
    path = tmp_path_factory.mktemp("town") / "town.gpkg"
    gpd.GeoDataFrame({"highway": classes}, geometry=lines, crs=32631).to_file(path)
    return path


@pytest.fixture(scope="session")
def small_vgg(tmp_path_factory):
    """A folder with VGG-16's layers in timm's layout, 16 channels wide, with random weights."""
    import numpy as np
    import safetensors.numpy

    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("vgg")
    layers = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    shapes = {f"features.{index}": (16, 16 if index else 3, 3, 3) for index in layers}
    shapes |= {"pre_logits.fc1": (24, 16, 7, 7), "pre_logits.fc2": (24, 24, 1, 1)}
    tensors = {}
    for name, shape in shapes.items():
        weight = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        # Nearly the identity after the first layer, so that colours reach the last.
        if shape[1:] == (16, 3, 3):
            weight = 0.2 * weight + np.pad(np.eye(16)[..., None, None], [(0, 0)] * 2 + [(1, 1)] * 2)
        tensors[f"{name}.weight"] = weight.astype(np.float32)
        tensors[f"{name}.bias"] = random.uniform(0, 0.05, shape[0]).astype(np.float32)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder
