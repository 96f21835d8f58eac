"""Trains a model, and prints its best validation scores. Run it again to resume.

usage: ggt train --model=NAME --data_dir=DIR --workdir=DIR [--flagfile=RECIPE]
example: ggt train --flagfile=ggt_small --data_dir=data --workdir=runs/small

A recipe is a flagfile, or one of: ggt, ggt_gpu, ggt_small, ggt_no_ca, graph_rnn, rnn, mlp,
grounded, grounded_tiles, segmenter. Flags after it override it.
"""

import dataclasses
from typing import Any

from absl import flags

from ggt_cli import options
from ggt_jax.training.recipe import DAMAGES, OPTIMIZERS, SCHEDULES, Recipe
from streetgraph import hosts

FLAGS = flags.FlagValues()
_PAPER = Recipe()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_string(
    "model", "ggt", "ggt, ggt_no_ca, graph_rnn, rnn, mlp, grounded, segmenter.", **_ON
)
options.define_settings(FLAGS)
flags.DEFINE_string("workdir", None, "Where the run is kept.", required=True, **_ON)
flags.DEFINE_string(
    "init", None, "Weights, or `shipped`, whose matching layers to start from.", **_ON
)
flags.DEFINE_integer("steps", 250_000, "Training steps in all.", lower_bound=1, **_ON)
flags.DEFINE_integer("seed", 0, "Seeds the weights and the batches.", lower_bound=0, **_ON)
flags.DEFINE_integer("validate_every", 1000, "Steps between validations.", lower_bound=1, **_ON)
flags.DEFINE_integer("batch_size", _PAPER.batch_size, "Tiles in a step.", lower_bound=1, **_ON)
flags.DEFINE_enum("optimizer", _PAPER.optimizer, OPTIMIZERS, "The update rule.", **_ON)
flags.DEFINE_float("learning_rate", _PAPER.learning_rate, "The peak rate.", lower_bound=0, **_ON)
flags.DEFINE_float("weight_decay", _PAPER.weight_decay, "Its strength.", lower_bound=0, **_ON)
flags.DEFINE_integer("warmup_steps", _PAPER.warmup_steps, "To the peak.", lower_bound=0, **_ON)
flags.DEFINE_enum("schedule", _PAPER.schedule, SCHEDULES, "The rate after warm-up.", **_ON)
flags.DEFINE_bool("augment", _PAPER.augment, "Flip and rotate the tiles.", **_ON)
flags.DEFINE_enum("damage", _PAPER.damage, DAMAGES, "The flaws drawn into the images.", **_ON)
flags.DEFINE_string("errors", None, "Real flaws to mix in: a file from `ggt errors`.", **_ON)
flags.DEFINE_float(
    "errors_share", _PAPER.errors_share, "Their share.", lower_bound=0, upper_bound=1, **_ON
)
flags.DEFINE_integer(
    "validation_tiles", _PAPER.validation_tiles, "Tiles in a validation.", lower_bound=1, **_ON
)
hosts.define_flags(FLAGS)
options.define_json(FLAGS)


def recipe() -> Recipe:
    """The recipe that the parsed flags describe."""
    return Recipe(**{one.name: getattr(FLAGS, one.name) for one in dataclasses.fields(Recipe)})


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)
    hosts.join(FLAGS.coordinator, FLAGS.hosts, FLAGS.host)
    how = (FLAGS.workdir, FLAGS.steps, recipe(), options.settings(FLAGS))
    more = {name: getattr(FLAGS, name) for name in ("seed", "validate_every", "init")}
    if FLAGS.model == "segmenter":
        from ggt_jax.imagery.task import train as train_segmenter

        best = train_segmenter(options.open_imagery(FLAGS), *how, **more)
    else:
        from ggt_jax.imagery.sheets import load_sheets
        from ggt_jax.training.task import train

        errors = load_sheets(FLAGS.errors, "errors") if FLAGS.errors else None
        best = train(FLAGS.model, options.open_dataset(FLAGS), *how, **more, errors=errors)
    options.print_results(best, FLAGS.json)
