"""Times each road feature at a small and a ten times larger size, each in a fresh process.

usage: ggt benchmark [--only=CASE,...] [--output_dir=DIR] [--parallel=pmap]
example: ggt benchmark --only=train_ggt,decode_* --output_dir=benchmark

Cases: prepare, input, train_MODEL, decode_MODEL, streetmover_METHOD, apls, topo, extract.
Without --data_dir the models get random graphs. --set changes each model that has the setting.
"""

from absl import flags

from ggt_cli import options
from ggt_cli.benchmark_cases import RoadCases
from streetgraph.benchmarking import command
from streetgraph.errors import UserError

FLAGS = flags.FlagValues()
options.define_dataset(FLAGS, required=False)
options.define_settings(FLAGS)
flags.DEFINE_integer("batch_size", 64, "Tiles at size 1.", lower_bound=1, flag_values=FLAGS)
command.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    from ggt_jax.models.catalogue import MODELS

    settings = options.settings(FLAGS)
    for name in settings:
        if not any(hasattr(config, name) for _, config in MODELS.values()):
            raise UserError(f"no road model has the setting {name!r}")
    graphs = options.open_dataset(FLAGS).split("train") if FLAGS.data_dir else None
    cases = RoadCases(FLAGS.batch_size, graphs, settings)
    command.run(FLAGS, cases.table(), cases.scaling)
