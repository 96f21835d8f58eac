import contextlib
import io
import json

import jax
import numpy as np
import PIL.Image
import pytest

from ggt_cli.main import main
from ggt_jax.benchmark import random_graphs
from ggt_jax.models.paper.autoencoder import Autoencoder
from ggt_jax.reproduction.figures.drawing import images_of
from ggt_jax.reproduction.scores import load_trained, with_noise
from ggt_jax.tiles.spec import PRESETS
from ggt_jax.tiles.tile_set import TileSet, save_npz
from streetgraph.splits import SPLITS
from streetgraph.weights import load_weights

GRAPHS = random_graphs(16)
TINY = [f"--set={one}" for one in ("width=16", "blocks=1", "feed_forward=16", "context_hidden=16")]
GGT = ["--models=ggt", "--pretraining=denoising", "--", *TINY, "--batch_size=7"]


def ggt(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(list(map(str, arguments))) == 0
    return json.loads(output.getvalue()) if "--json" in arguments else output.getvalue()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "tiles.npz"
    centres = np.indices((4, 4)).reshape(2, -1).T * 0.001
    readers = dict.fromkeys(SPLITS, lambda: GRAPHS)
    save_npz(path, TileSet("trees", PRESETS["paper"], readers, {"test": centres.copy}))
    return f"--data_dir={path}"


@pytest.fixture(scope="module")
def table(data, tmp_path_factory):
    """(the command, its workdir, the rows) after a GGT and then the skeleton, in separate calls."""
    workdir = tmp_path_factory.mktemp("table")
    command = ["reproduce", data, f"--workdir={workdir}", "--training_tiles=2100", "--seeds=4"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ggt_jax.reproduction.scores.TILES_PER_BATCH", 16)
        ggt(*command, *GGT)
    return command, workdir, ggt(*command, "--models=skeleton", "--json")["rows"]


def test_the_table_holds_every_finished_run(table):
    _, workdir, rows = table
    assert [row["model"] for row in rows] == ["ggt", "skeleton"]
    scores = rows[0]["mean"]
    assert f"{scores['streetmover']:.4f}" in (workdir / "table1.md").read_text()
    assert scores["loss"] < 0.35  # An untrained model has about 0.5.
    assert scores["loss_padded"] / scores["loss"] == pytest.approx(
        (GRAPHS.node_count.mean() + 2) / 11, rel=0.05
    )
    assert rows[1]["mean"]["streetmover"] < rows[1]["mean"]["streetmover_noisy"]


def test_the_model_starts_from_an_encoder_that_denoises(table):
    run = table[1] / "ggt-denoising-4"
    encoder, clean = load_weights(run / "encoder"), images_of(GRAPHS)
    noisy = with_noise(clean, 0.08)
    rebuilt = jax.jit(lambda images: Autoencoder().apply(encoder.variables, images, False))(noisy)
    assert np.square(rebuilt - clean).mean() < 0.6 * np.square(noisy - clean).mean()
    # Only pre-training has a rate that can move a scale this far from 1.
    before, after = (
        one["params"]["encoder"]["second_norm"]["scale"]
        for one in (encoder.variables, load_trained(run).variables)
    )
    assert np.abs(after - before).mean() < 0.5 * np.abs(after - 1).mean()


def test_a_finished_run_is_not_repeated(table):
    command, workdir, rows = table
    file = workdir / "ggt-denoising-4" / "scores.json"
    written = file.stat().st_mtime_ns
    assert ggt(*command, "--json", *GGT)["rows"] == rows
    assert file.stat().st_mtime_ns == written


def test_figures_are_drawn(data, table, tmp_path, monkeypatch):
    monkeypatch.setattr("ggt_jax.reproduction.scores.TILES_PER_BATCH", 16)
    checkpoint = f"--checkpoint={table[1]}/ggt-denoising-4"
    *pictures, curves = ggt("figures", data, checkpoint, f"--output_dir={tmp_path}").split()
    assert len(pictures) == 8
    assert all(np.asarray(PIL.Image.open(file).convert("L")).std() > 10 for file in pictures)
    with open(curves) as file:
        medium = [curve["0.04"] for curve in json.load(file).values()]
    assert medium == pytest.approx([row["mean"]["streetmover_noisy"] for row in table[2]])


def test_searches_one_candidate_wide_agree(data, table, monkeypatch):
    for module in ("scores", "strategies"):
        monkeypatch.setattr(f"ggt_jax.reproduction.{module}.TILES_PER_BATCH", 16)
    cold = ["--width=1", "--temperature=0", "--jitter=0", "--json"]
    results = ggt("search", data, f"--checkpoint={table[1]}/ggt-denoising-4", *cold)
    assert [scores["streetmover"] for scores in results.values()] == pytest.approx(
        [table[2][0]["mean"]["streetmover"]] * 5, rel=1e-3
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--training_tiles=5"], "training_tiles is 2100, not 5"),
        (["--max_tiles=5"], "test_tiles is 16, not 5"),
        ([*GGT, "--learning_rate=1"], "learning_rate is 0.0003, not 1"),
        (["--models=gpt"], "--models must list"),
        (["--seeds=a"], "--seeds must list"),
        (["--", "--steps=3"], "--steps=3 is chosen by"),
        (["--", "--rate=3"], "rate"),
    ],
)
def test_a_mistake_leaves_the_table_as_it_was(table, capsys, arguments, cause):
    command, workdir, _ = table
    before = (workdir / "table1.md").read_text()
    assert main([*command, *arguments]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert (workdir / "table1.md").read_text() == before
