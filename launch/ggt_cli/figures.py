"""Draws the GGT paper's figures from trained models, and prints the files' names.

usage: ggt figures --data_dir=DIR --checkpoint=DIR... --output_dir=DIR
example: ggt figures --data_dir=data --checkpoint=runs/ggt --checkpoint=runs/rnn --output_dir=figs

The comparison and the noise curve show every checkpoint and the skeleton; the rest show the first.
"""

from typing import Any

from absl import flags

from ggt_cli import options
from streetgraph.splits import SPLITS

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_multi_string(
    "checkpoint", None, "A training --workdir or a weights file.", required=True, **_ON
)
flags.DEFINE_string("output_dir", None, "Where the figures go.", required=True, **_ON)
flags.DEFINE_bool("skeleton", True, "Include the skeleton, which needs the geo libraries.", **_ON)
flags.DEFINE_enum("split", "test", SPLITS, "Which tiles to show.", **_ON)
flags.DEFINE_integer(
    "max_tiles", 2048, "Tiles in the histogram and the noise curve.", lower_bound=1, **_ON
)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.reproduction.figures.gallery import draw_figures

    baselines = {}
    if FLAGS.skeleton:
        from ggt_jax.metrics.tile_skeleton import read_skeleton

        baselines["skeleton"] = read_skeleton
    tiles = options.open_dataset(FLAGS)
    for file in draw_figures(
        FLAGS.checkpoint, baselines, tiles, FLAGS.split, FLAGS.max_tiles, FLAGS.output_dir
    ):
        print(file)
