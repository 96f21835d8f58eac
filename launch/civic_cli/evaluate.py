"""civic evaluate LABELLED_PHOTOS... | --data_dir=DIR [--checkpoint=DIR] [--json]

Measures the detector on a split of a prepared dataset, or on all the photos of any source that
`civic prepare` reads, such as one folder for each category. Figures are means over classes.

example: civic evaluate my_photos
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from absl import flags

from civic_cli import evaluate_relations, labelled, models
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
flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values=FLAGS)
labelled.define_flags(FLAGS)
models.define_flags(FLAGS)
evaluate_relations.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    if bool(arguments) == bool(FLAGS.data_dir):
        raise UserError("name either a folder of labelled photos or a --data_dir")
    from etils import epath

    from civic_jax.backbones.cache import FeatureCache
    from civic_jax.checkpoints import load_models
    from civic_jax.detector.model import Detector
    from civic_jax.evaluation.summary import Evaluation
    from civic_jax.photos.finding import find_photos

    detector = Detector.from_weights(load_models(FLAGS.checkpoint).detector)
    clean, photos = find_photos(FLAGS.clean_photos), _photos(arguments)
    with contextlib.ExitStack() as stack:
        folder = FLAGS.data_dir or stack.enter_context(tempfile.TemporaryDirectory())
        cache = FeatureCache(
            epath.Path(folder, "features"), detector.features, models.towers(FLAGS)
        )
        evaluation = Evaluation(detector, cache, photos, clean)
        results = evaluation.accuracy()
        if FLAGS.paint_out:
            results["painting_out"] = evaluation.painting_out()
        if FLAGS.text_baseline:
            results["recall"] = evaluation.against_text_queries()
    if FLAGS.relation_labels:
        results |= evaluate_relations.run(FLAGS, photos, *evaluation.scenes())
    print(json.dumps(results) if FLAGS.json else "\n".join(_lines(results)))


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
