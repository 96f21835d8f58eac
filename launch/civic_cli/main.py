"""The `civic` command."""

from collections.abc import Sequence

from streetgraph.cli import dispatch

COMMANDS = {
    "describe": "turn photos into Civic Issue Graphs",
    "serve": "run the reporting service for residents and staff",
    "triples": "mine (object, predicate, object) triples from complaints",
    "prepare": "build a dataset of boxes, triples or scene graphs",
    "train": "train a detector, the relation model or the classifier, or add a class",
    "adapt": "adapt the relation model to civic relations",
    "evaluate": "measure the models on labelled photos",
    "reproduce": "run the civic paper's experiments and write its tables",
    "benchmark": "measure photos per second",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("civic", "civic_cli", COMMANDS, argv)
