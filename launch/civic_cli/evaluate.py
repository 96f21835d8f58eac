"""civic evaluate LABELLED_PHOTOS... | --data_dir=DIR [--checkpoint=DIR] [--json]

Measures the detector on a split of a prepared dataset, or on all the photos of any source that
`civic prepare` reads, such as one folder for each category. Figures are means over classes.
With a classifier as --checkpoint, it gives accuracy for each category, F1 and the confusion table.

example: civic evaluate my_photos
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from civic_cli import evaluate_relations, evaluate_scene_graphs, labelled, models
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.annotations.records import LabelledPhoto

FLAGS = flags.FlagValues()
flags.DEFINE_string("data_dir", None, "Where `prepare` wrote.", flag_values=FLAGS)
flags.DEFINE_string(
    "dataset", None, "A name that `prepare` printed; by default the last.", flag_values=FLAGS
)
flags.DEFINE_multi_enum(
    "split", ["test"], ["train", "validation", "test"], "Which photos.", flag_values=FLAGS
)
flags.DEFINE_list("sources", [], "Only the photos of these sources.", flag_values=FLAGS)
flags.DEFINE_multi_string(
    "clean_photos", [], "A folder or pattern of photos without issues.", flag_values=FLAGS
)
flags.DEFINE_bool(
    "paint_out", False, "Also paint the issues out, and as much elsewhere.", flag_values=FLAGS
)
flags.DEFINE_bool(
    "text_baseline", False, "Also compare recall with OWL-ViT's text queries.", flag_values=FLAGS
)
flags.DEFINE_bool(
    "scene_graphs", False, "Measure MotifNet's recall on scene graphs instead.", flag_values=FLAGS
)
flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values=FLAGS)
labelled.define_flags(FLAGS)
models.define_flags(FLAGS)
evaluate_relations.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    if bool(arguments) + bool(FLAGS.data_dir) + bool(FLAGS.ratings) != 1:
        raise UserError("name one of: a folder of labelled photos, a --data_dir, or --ratings")
    if FLAGS.ratings:
        from civic_jax.relations.ratings import score_sheets

        results = score_sheets(list(map(Path, FLAGS.ratings)))
    elif FLAGS.scene_graphs:
        if arguments or FLAGS.relation_labels or FLAGS.rating_sheet:
            raise UserError("--scene_graphs takes a --data_dir, and no relation labels or sheet")
        results = evaluate_scene_graphs.run(FLAGS)
    else:
        evaluate_relations.check(FLAGS)
        with contextlib.ExitStack() as stack:
            folder = FLAGS.data_dir or stack.enter_context(tempfile.TemporaryDirectory())
            results = _classify(arguments, folder) or _detect(arguments, folder)
    print(json.dumps(results) if FLAGS.json else "\n".join(_lines(results)))


def _classify(paths: list[str], folder: str) -> dict[str, Any] | None:
    """The scores of a classifier, if that is what --checkpoint holds."""
    from civic_jax.classifier.model import ROLE, Classifier, embed
    from civic_jax.classifier.scores import categorised, classification_scores
    from streetgraph.weights import load_weights

    weights = load_weights(FLAGS.checkpoint[0]) if len(FLAGS.checkpoint) == 1 else None
    if not weights or weights.spec.role != ROLE:
        return None
    if FLAGS.relation_labels or FLAGS.rating_sheet:
        raise UserError("a classifier gives no relations: give a detector's --checkpoint, or none")
    classifier, (photos, truth) = Classifier.from_weights(weights), categorised(_photos(paths))
    cache = models.feature_cache(FLAGS, classifier.config.trunk, folder)
    return classification_scores(truth, classifier(embed(photos, cache)))


def _detect(paths: list[str], folder: str) -> dict[str, Any]:
    from civic_jax.checkpoints import load_models, open_detector
    from civic_jax.evaluation.summary import Evaluation
    from civic_jax.photos.finding import find_photos

    weights = load_models(FLAGS.checkpoint)
    detector = open_detector(weights.detector)
    clean, photos = find_photos(FLAGS.clean_photos), _photos(paths)
    cache = models.feature_cache(FLAGS, detector.features, folder)
    evaluation = Evaluation(detector, cache, photos, clean)
    results = evaluation.accuracy()
    if FLAGS.paint_out:
        results["painting_out"] = evaluation.painting_out()
    if FLAGS.text_baseline:
        results["recall"] = evaluation.against_text_queries()
    if FLAGS.relation_labels or FLAGS.rating_sheet:
        results |= evaluate_relations.run(FLAGS, photos, detector, cache, weights.relations)
    return results


def _photos(paths: list[str]) -> list["LabelledPhoto"]:
    if paths:
        photos = labelled.read(FLAGS, paths)
    else:
        from civic_issues.loading import load_labelled_photos

        splits = [load_labelled_photos(FLAGS.data_dir, FLAGS.dataset, x) for x in FLAGS.split]
        photos = [photo for split in splits for photo in split]
    sources = sorted({photo.source for photo in photos})
    if not photos:
        raise UserError(f"the dataset has no {FLAGS.split[0]} photos: choose another --split")
    if unknown := set(FLAGS.sources) - set(sources):
        raise UserError(f"--sources names {min(unknown)}: choose from {', '.join(sources)}")
    return [photo for photo in photos if photo.source in (FLAGS.sources or sources)]


def _lines(results: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in results.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}"
            yield from _lines(value, f"{indent}  ")
        elif value is not None:
            shown = f"{value:.3f}" if isinstance(value, float) else value
            yield f"{indent + name:32} {shown}"
