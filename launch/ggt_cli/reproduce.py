"""Trains and scores the models of the GGT paper, and writes Table 1. Run it again to resume.

usage: ggt reproduce --data_dir=DIR --workdir=DIR [--training_tiles=N] [-- TRAIN_FLAGS...]
example: ggt reproduce --data_dir=data --workdir=runs/table --training_tiles=400000 --seeds=0

Each model follows its recipe, without flips or rotations. Flags of `ggt train` after `--` override
every recipe. Processes with different --models, --pretraining or --seeds may share a --workdir at
the same time; the table always holds every run that has finished there.
"""

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from ggt_cli import options, train
from streetgraph.cli import check_reproduction
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from ggt_jax.reproduction.runs import Run

PAPER_MODELS = ("mlp", "rnn", "graph_rnn", "ggt_no_ca", "ggt")
MODELS = (*PAPER_MODELS, "grounded", "skeleton")
PRETRAINING = ("autoencoder", "denoising", "none")
_RECIPES = {"grounded": "grounded_tiles"}
_SET_HERE = {"model", "steps", "seed", "init", "workdir", "data_dir", "dataset", "flagfile"}

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_string("workdir", None, "Where the runs and table1.md go.", required=True, **_ON)
flags.DEFINE_list("models", list(MODELS), "The rows to run.", **_ON)
flags.DEFINE_list("pretraining", PRETRAINING[0], f"Any of {', '.join(PRETRAINING)}.", **_ON)
flags.DEFINE_list("seeds", "0,1,2", "One run of each model for each.", **_ON)
flags.DEFINE_integer("training_tiles", 16_000_000, "For each run.", lower_bound=1, **_ON)
flags.DEFINE_integer("max_tiles", None, "Score a fixed sample of this many.", lower_bound=1, **_ON)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    _check_flags(arguments)

    from ggt_jax.reproduction import table
    from ggt_jax.reproduction.runs import Experiment
    from streetgraph.atomic import write_atomically

    runs = [
        _plan(model, pretraining, int(seed), arguments)
        for seed, model in itertools.product(FLAGS.seeds, FLAGS.models)
        if model != "skeleton"
        for pretraining in (FLAGS.pretraining if model in PAPER_MODELS else ["none"])
    ]
    tiles = options.open_dataset(FLAGS)
    experiment = Experiment(FLAGS.workdir, tiles, FLAGS.training_tiles, FLAGS.max_tiles)
    for one in runs:
        experiment.complete(one)
    if "skeleton" in FLAGS.models:
        from ggt_jax.metrics.tile_skeleton import read_skeleton

        experiment.score_baseline("skeleton", read_skeleton)
    rows = table.summarise(experiment.records())
    text = table.table_one(rows, experiment.terms)
    write_atomically(experiment.workdir / "table1.md", f"{text}\n".encode())
    print(json.dumps({**experiment.terms, "rows": rows}) if FLAGS.json else text)


def _check_flags(overrides: list[str]) -> None:
    for name, known in (("models", MODELS), ("pretraining", PRETRAINING)):
        chosen = set(getattr(FLAGS, name))
        if not chosen or not chosen <= set(known):
            raise UserError(f"--{name} must list some of {', '.join(known)}")
    check_reproduction("ggt", FLAGS.seeds, overrides, _SET_HERE)


def _plan(model: str, pretraining: str, seed: int, overrides: list[str]) -> "Run":
    """The run that `ggt train` would make of the model's recipe and the `overrides`."""
    from ggt_jax.reproduction.runs import Run

    file = Path(__file__).parent / "recipes" / f"{_RECIPES.get(model, model)}.flags"
    places = [f"--data_dir={FLAGS.data_dir}", f"--workdir={FLAGS.workdir}"]
    train.FLAGS.unparse_flags()
    left = train.FLAGS(["train", f"--flagfile={file}", "--noaugment", *places, *overrides])
    options.refuse_arguments(left[1:])
    settings = options.settings(train.FLAGS)
    return Run(model, pretraining, seed, train.recipe(), settings, train.FLAGS.validate_every)
