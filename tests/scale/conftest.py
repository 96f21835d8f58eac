import json

import pytest

from ggt_cli.main import main


@pytest.fixture(scope="package")
def tiles(town, tmp_path_factory):
    """A data directory, built in this process."""
    data = tmp_path_factory.mktemp("tiles")
    assert main(["prepare", str(town), f"--data_dir={data}", "--translations=2"]) == 0
    return data


@pytest.fixture(scope="package")
def scene_graphs(tmp_path_factory):
    """A Visual Genome file with more graphs than one Beam worker takes at a time."""
    road = {"object_id": 2, "name": "road", "x": 0, "y": 5, "w": 10, "h": 5}
    car = {"object_id": 1, "name": "car", "y": 6, "w": 2, "h": 2}
    graphs = [
        {
            "image_id": index,
            "relationships": [{"subject": {**car, "x": index}, "predicate": "on", "object": road}],
        }
        for index in range(150)
    ]
    path = tmp_path_factory.mktemp("graphs") / "relationships.json"
    path.write_text(json.dumps(graphs))
    return path


@pytest.fixture(scope="package")
def training():
    """A small model with batch statistics."""
    model = ["--model=rnn", "--set=width=16", "--set=head_hidden=16", "--set=dtype=float32"]
    run = ["--batch_size=8", "--steps=6", "--validate_every=3", "--validation_tiles=5", "--json"]
    return ["train", *model, *run]


@pytest.fixture(scope="package")
def alone(tiles, training, tmp_path_factory):
    """That model's run on one device."""
    workdir = tmp_path_factory.mktemp("alone")
    assert main([*training, f"--data_dir={tiles}", f"--workdir={workdir}"]) == 0
    return workdir


@pytest.fixture(scope="package")
def assert_same_weights():
    import jax
    import numpy as np

    from streetgraph.weights import load_weights

    def check(workdir, expected):
        ours, theirs = (load_weights(one).variables for one in (workdir, expected))
        assert ours["batch_stats"]
        # Six steps move a weight by up to 6e-5.
        jax.tree.map(lambda *x: np.testing.assert_allclose(*x, 1e-4, 3e-6), ours, theirs)

    return check
