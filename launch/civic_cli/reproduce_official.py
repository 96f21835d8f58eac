"""The part of `civic reproduce` that sets up the paper's own data: sections 6.1.1 and 6.1.2."""

import collections
import contextlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from civic_cli import train_faster_rcnn, train_motifnet, triples
from civic_cli.reproduce_study import Study, train_flags
from civic_issues import builder, official
from civic_jax.checkpoints import load_models, open_detector
from civic_jax.relations.model import RelationModel
from civic_jax.reproduction.experiments import Cases, Experiment, split_complaints
from civic_jax.reproduction.review import propose_review, read_review
from civic_jax.triples.files import TripleRecord, read_triples
from civic_jax.triples.relation_set import RelationSet
from streetgraph.errors import UserError
from streetgraph.records import digest

_log = logging.getLogger("civic_jax")

_Complaints = dict[str, list[TripleRecord]]


def prepare(values: flags.FlagValues, overrides: Sequence[str]) -> Study | None:
    """Everything up to a trained detector, or with --review only the list of triples."""
    recipe = train_motifnet.recipe(train_flags(values, "paper_motifnet", overrides))
    for folder in (values.visual_genome, values.dataset1):
        if not Path(folder).is_dir():
            raise UserError(f"{folder} is not a folder: name the one that holds the photos")
    if "://" in values.workdir:
        raise UserError("the list of triples is for you to edit: give a local --workdir")
    complaints, review = _review(values)
    if values.review:
        print(review)
        return None
    relations = read_review(review)
    boxes, graphs = (
        builder.prepare(read(Path(folder), values.data_dir, values.mirror), values.data_dir)
        for read, folder in (
            (official.dataset1_config, values.dataset1),
            (official.visual_genome_config, values.visual_genome),
        )
    )
    trained = Path(values.workdir, "detector")
    places = [f"--dataset={boxes}", f"--context={graphs}", f"--workdir={trained}"]
    train_faster_rcnn.run(train_flags(values, "paper_faster_rcnn", [*places, *overrides]))
    study = Study(values, graphs, recipe, open_detector(load_models([trained]).detector))
    if complaints.get("validation") and complaints.get("test"):
        study.civic = _on_complaints(study, complaints, relations)
    else:
        study.civic = study.on_dataset(boxes, relations)
    study.experiments = values.experiments or ["civic_photos"]
    if not (values.experiments or study.civic.test.scenes):
        _log.warning("no civic photo has true triples, so Tables 3 and 9 are of hidden pairs")
        study.experiments = ["hidden_pairs"]
    return study


def _review(values: flags.FlagValues) -> tuple[_Complaints, Path]:
    """The complaints by split, and the list of triples, which is never written over."""
    complaints: _Complaints = {}
    if values.complaints:
        name = digest([values.complaints], {"column": values.column})
        mined = Path(values.workdir, f"triples-{name}.jsonl")
        if not mined.exists():
            with contextlib.redirect_stdout(sys.stderr):
                triples.mine([values.complaints], str(mined), values.column)
        complaints = split_complaints(read_triples(mined))
        told = (x for one in complaints["train"] + complaints["validation"] for x in one.triples)
        counts, review = collections.Counter(told), mined.with_suffix(".csv")
    else:
        counts = collections.Counter(
            RelationModel.from_weights(load_models([]).relations).relations
        )
        review = Path(values.workdir, "triples.csv")
    if not review.exists():
        propose_review(review, counts)
    _log.info("the triples are in %s: to change them, edit it and run again", review)
    return complaints, review


def _on_complaints(study: Study, complaints: _Complaints, relations: RelationSet) -> Experiment:
    """The paper's Dataset-2: a photo's truth is the triples of its own complaint."""
    shown = {
        split: [(one.photo, set(one.triples)) for one in listed if one.photo]
        for split, listed in complaints.items()
    }
    training, validation, test = (
        Cases(study.scenes([photo for photo, _ in listed]), [truth for _, truth in listed])
        for listed in shown.values()
    )
    return Experiment(relations, [*training.scenes, *validation.scenes], validation, test)
