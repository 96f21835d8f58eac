"""Times each civic feature at a small and a ten times larger size, each in a fresh process.

usage: civic benchmark [PHOTO_OR_DIR...] [--only=CASE,...] [--output_dir=DIR] [--parallel=pmap]
example: civic benchmark photos/ --only=describe

Cases: prepare, input, train_owl_heads, train_motifnet, train_adversarial, train_finetuning, relate,
metrics, triples, describe. The photos are for describe; without them it makes its own.
"""

from absl import flags

from civic_cli import models
from civic_cli.benchmark_cases import CivicCases
from streetgraph.benchmarking import command

FLAGS = flags.FlagValues()
command.define_flags(FLAGS)
models.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    from civic_jax.photos.finding import find_photos

    cases = CivicCases(find_photos(arguments), FLAGS.checkpoint, models.towers(FLAGS))
    command.run(FLAGS, cases.table(), cases.scaling)
