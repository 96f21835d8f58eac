"""Entry point of `ggt`."""

from collections.abc import Sequence

from streetgraph.cli import dispatch

COMMANDS = {
    "extract": "turn a road mask into a road network",
    "prepare": "cut road files into a dataset of tiles",
    "train": "train a model on a dataset",
    "evaluate": "score a model on a dataset's tiles",
    "score": "compare two road files by APLS and TOPO",
    "benchmark": "time training, decoding and StreetMover",
    "demo": "extract a sample mask with the shipped weights",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("ggt", "ggt_cli", COMMANDS, argv)
