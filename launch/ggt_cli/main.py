"""Entry point of `ggt`."""

from collections.abc import Sequence

from streetgraph.cli import dispatch

COMMANDS = {
    "extract": "turn a road mask or an aerial photo into a road network",
    "prepare": "cut road files, or labelled imagery, into a dataset",
    "train": "train a model on a dataset",
    "errors": "collect a segmenter's mistakes, to train the graph model on",
    "evaluate": "score a model on a dataset's tiles",
    "score": "compare two road files by APLS and TOPO",
    "pretrain": "pre-train the GGT paper's encoder as an autoencoder",
    "reproduce": "train the GGT paper's models and write its Table 1",
    "search": "compare greedy decoding with beam search and sampling",
    "figures": "draw the GGT paper's figures",
    "benchmark": "time each road feature",
    "demo": "extract a sample mask with the shipped weights",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("ggt", "ggt_cli", COMMANDS, argv)
