"""Scores greedy decoding, beam search and sampling for one of the paper's models.

usage: ggt search --data_dir=DIR --checkpoint=DIR [--width=8]
example: ggt search --data_dir=data --checkpoint=runs/ggt --split=validation

`beam` keeps the likeliest graph. The `by_fit` rows keep the one that best redraws the input.
"""

import json
from typing import Any

from absl import flags

from ggt_cli import options
from streetgraph.splits import SPLITS

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_string("checkpoint", None, "A training --workdir or weights.", required=True, **_ON)
flags.DEFINE_enum("split", "test", SPLITS, "Which tiles to score.", **_ON)
flags.DEFINE_integer("max_tiles", None, "Score a fixed sample of this many.", lower_bound=1, **_ON)
flags.DEFINE_integer("width", 8, "Candidates for a tile.", lower_bound=1, upper_bound=64, **_ON)
flags.DEFINE_float("temperature", 1.0, "Of the sampled links.", lower_bound=0, **_ON)
flags.DEFINE_float("jitter", 0.02, "Deviation of sampled nodes; a tile is 2.", lower_bound=0, **_ON)
flags.DEFINE_integer("seed", 0, "Seeds the samples.", lower_bound=0, **_ON)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.reproduction.scores import load_trained
    from ggt_jax.reproduction.strategies import compare_strategies
    from ggt_jax.reproduction.table import COLUMNS, markdown

    trained = load_trained(FLAGS.checkpoint)
    truth = options.open_dataset(FLAGS).split(FLAGS.split).sample(FLAGS.max_tiles)
    results = compare_strategies(
        trained, truth, FLAGS.width, FLAGS.temperature, FLAGS.jitter, FLAGS.seed
    )
    shown = {name: column for name, column in COLUMNS.items() if name in results["greedy"]}
    rows = [
        [strategy, *(format(scores[name], style) for name, (_, style) in shown.items())]
        for strategy, scores in results.items()
    ]
    titles = ["Decoding", *(title for title, _ in shown.values())]
    print(json.dumps(results) if FLAGS.json else markdown(titles, rows))
