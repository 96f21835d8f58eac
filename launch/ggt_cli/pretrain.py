"""Pre-trains the paper's encoder as an autoencoder. Run it again to resume.

usage: ggt pretrain --data_dir=DIR --workdir=DIR [--denoising]
example: ggt pretrain --data_dir=data --workdir=runs/encoder

`ggt train --init=runs/encoder` then starts any of the paper's models from it.
"""

from typing import Any

from absl import flags

from ggt_cli import options

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_string("workdir", None, "Where the run is kept.", required=True, **_ON)
flags.DEFINE_bool("denoising", False, "Rebuild clean images from noisy ones.", **_ON)
flags.DEFINE_integer("training_tiles", 1_200_000, "Tiles to train on.", lower_bound=1, **_ON)
flags.DEFINE_integer("batch_size", 64, "Tiles in a step.", lower_bound=1, **_ON)
flags.DEFINE_integer("seed", 0, "Seeds the weights and the batches.", lower_bound=0, **_ON)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.training.pretraining import pretrain

    tiles = options.open_dataset(FLAGS)
    best = pretrain(
        tiles, FLAGS.workdir, FLAGS.training_tiles, FLAGS.denoising, FLAGS.batch_size, FLAGS.seed
    )
    options.print_results(best, FLAGS.json)
