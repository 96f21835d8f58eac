"""Times training and decoding of the paper's full-size model, and each StreetMover method.

usage: ggt benchmark [--data_dir=DIR] [--json]
example: ggt benchmark --batch_size=256 --seconds=20

Without --data_dir it uses random graphs. A first call includes compiling, and is shown apart.
"""

from absl import flags

from ggt_cli import options

FLAGS = flags.FlagValues()
options.define_dataset(FLAGS, required=False)
options.define_settings(FLAGS)
flags.DEFINE_integer("batch_size", 64, "Tiles in a batch.", lower_bound=1, flag_values=FLAGS)
flags.DEFINE_float("seconds", 6, "How long to time each part.", lower_bound=0, flag_values=FLAGS)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.benchmark import random_graphs, run_benchmark

    graphs = options.open_dataset(FLAGS).split("train") if FLAGS.data_dir else random_graphs(4096)
    results = run_benchmark(graphs, FLAGS.batch_size, FLAGS.seconds, options.settings(FLAGS))
    options.print_results(results, FLAGS.json)
