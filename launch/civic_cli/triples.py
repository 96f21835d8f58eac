"""Mines (object, predicate, object) triples from complaint text.

usage: civic triples COMPLAINTS... --output=triples.jsonl [--column=NAME]
       civic triples --captions=factual_sg.csv
example: civic triples complaints.csv --output=triples.jsonl --classes=mattress

COMPLAINTS are CSV, TSV, JSON, JSON Lines or xlsx tables, or .txt files with one complaint a line.
"""

import collections
import json
from collections.abc import Sequence

from absl import flags

from streetgraph.errors import UserError

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

FLAGS = flags.FlagValues()
flags.DEFINE_string("output", None, "The JSON Lines file to write.", flag_values=FLAGS)
flags.DEFINE_string(
    "column", None, "The column of text, if it has none of the usual names.", flag_values=FLAGS
)
flags.DEFINE_list(
    "classes", [], "Classes of your own to look for too, joined by commas.", flag_values=FLAGS
)
flags.DEFINE_string(
    "captions",
    None,
    "Print precision and recall on this table of captions and their scene graphs instead.",
    flag_values=FLAGS,
)
flags.DEFINE_string(
    "encoder",
    _ENCODER,
    "The BERT sentence encoder that maps nouns to classes: a Hub name or a folder.",
    flag_values=FLAGS,
)


def run(arguments: list[str]) -> None:
    if FLAGS.captions and not arguments:
        _score(FLAGS.captions)
    elif arguments and FLAGS.output and not FLAGS.captions:
        mine(arguments, FLAGS.output, FLAGS.column, FLAGS.classes, FLAGS.encoder)
    else:
        raise UserError("give complaint files and --output=triples.jsonl, or only --captions")


def mine(
    files: list[str],
    output: str,
    column: str | None,
    classes: Sequence[str] = (),
    encoder: str = _ENCODER,
) -> None:
    """Writes the triples and prints the commonest."""
    from civic_jax.triples.complaints import read_complaints
    from civic_jax.triples.embedding import PhraseEncoder
    from civic_jax.triples.files import TripleRecord, write_triples
    from civic_jax.triples.mining import mine_triples
    from civic_jax.vocabulary import canonical_class
    from streetgraph.atomic import check_output

    check_output(output, files)
    if not output.lower().endswith(".jsonl"):
        raise UserError(f"{output} would hold JSON Lines: give it a name that ends in .jsonl")
    complaints = [one for file in files for one in read_complaints(file, column)]
    classes = [canonical_class(name) for name in classes]
    mined = mine_triples([one.text for one in complaints], PhraseEncoder(encoder), classes)
    records = [
        TripleRecord(triples, complaint.text, complaint.photo)
        for complaint, triples in zip(complaints, mined, strict=True)
        if triples
    ]
    write_triples(output, records)
    counts = collections.Counter(triple for triples in mined for triple in triples)
    print(
        f"{output}: {counts.total()} triples ({len(counts)} different) "
        f"from {len(records)} of {len(complaints)} complaints"
    )
    for triple, count in counts.most_common(10):
        print(f"{count:7} {' '.join(triple)}")


def _score(path: str) -> None:
    from civic_jax.triples.captions import read_captions
    from civic_jax.triples.embedding import PhraseEncoder
    from civic_jax.triples.mining import score_mining

    print(json.dumps(score_mining(read_captions(path), PhraseEncoder(FLAGS.encoder)), indent=2))
