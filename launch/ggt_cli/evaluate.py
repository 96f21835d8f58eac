"""Scores a model on a dataset's tiles, against the whole true graphs.

usage: ggt evaluate --data_dir=DIR [--checkpoint=DIR] [--split=test]
example: ggt evaluate --data_dir=data --checkpoint=runs/small --json

`streetmover` is converged transport. `streetmover_paper` follows the paper's code.
"""

from typing import Any

from absl import flags

from ggt_cli import options
from streetgraph.splits import SPLITS

FLAGS = flags.FlagValues()
options.define_dataset(FLAGS)
options.define_checkpoint(FLAGS)
flags.DEFINE_enum("split", "test", SPLITS, "Which tiles to score.", flag_values=FLAGS)
flags.DEFINE_integer(
    "max_tiles", None, "Score a fixed sample of this many.", lower_bound=1, flag_values=FLAGS
)
flags.DEFINE_bool("damaged", False, "Draw two gaps and three blobs in each.", flag_values=FLAGS)
flags.DEFINE_enum(
    "method", "model", ["model", "skeleton"], "The model, or the baseline.", flag_values=FLAGS
)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.metrics.tile_scores import evaluate

    reader: Any
    if FLAGS.method == "skeleton":
        from ggt_jax.metrics.tile_skeleton import read_skeleton as reader
    else:
        from ggt_jax.models.catalogue import load_reader

        reader = load_reader(FLAGS.checkpoint)
    truth = options.open_dataset(FLAGS).split(FLAGS.split).sample(FLAGS.max_tiles)
    options.print_results(evaluate(reader, truth, damaged=FLAGS.damaged), FLAGS.json)
