"""civic adapt --triples=FILE --workdir=DIR [--data_dir=DIR] [--checkpoint=DIR]

Adds the triples' classes and relations to the relation model. With --data_dir it then adapts the
model on that dataset's training photos, which need no relation labels. The work directory serves
as a --checkpoint. The same command resumes an interrupted run.

example: civic adapt --triples=mattress.csv --workdir=runs/relations
"""

import json
from typing import TYPE_CHECKING

from absl import flags

from civic_cli import models, stages
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.backbones.regions import RegionConfig
    from civic_jax.relations.adaptation import Stage
    from civic_jax.relations.scene import Scene
    from civic_jax.triples.files import TripleRecord

FLAGS = flags.FlagValues()
flags.DEFINE_multi_string(
    "triples",
    [],
    "The output of `civic triples`, a table of subject, predicate and object, or the name of a "
    "triples dataset in --data_dir.",
    flag_values=FLAGS,
)
flags.DEFINE_string("workdir", None, "Where to write the model.", required=True, flag_values=FLAGS)
flags.DEFINE_string("data_dir", None, "Where `prepare` wrote the photos.", flag_values=FLAGS)
flags.DEFINE_string("dataset", None, "The photos' dataset; by default the last.", flag_values=FLAGS)
flags.DEFINE_list(
    "stages",
    ["adversarial"],
    "What to run on the photos, in order: any of adversarial, finetune and proportions.",
    flag_values=FLAGS,
)
flags.DEFINE_integer("seed", 0, "Seeds the stages.", lower_bound=0, flag_values=FLAGS)
stages.define_flags(FLAGS)
models.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    if arguments:
        raise UserError(f"unexpected {arguments[0]}: give triples as --triples={arguments[0]}")
    if not FLAGS.data_dir and (FLAGS["stages"].present or not FLAGS.triples):
        raise UserError("give --triples to add relations, and a --data_dir of photos for --stages")
    from etils import epath

    from civic_jax.checkpoints import load_models
    from civic_jax.relations.extension import extend
    from civic_jax.relations.model import RelationModel
    from civic_jax.triples.relation_set import build_relation_set
    from streetgraph.atomic import write_atomically
    from streetgraph.weights import BEST_WEIGHTS, save_weights

    workdir, chosen = epath.Path(FLAGS.workdir), _stages()
    if (workdir / BEST_WEIGHTS).exists() or (workdir / "checkpoints").exists():
        raise UserError(f"{workdir} already holds a model: choose a new --workdir")
    added = build_relation_set(
        triple for source in FLAGS.triples for record in _read(source) for triple in record.triples
    )
    model = extend(RelationModel.from_weights(load_models(FLAGS.checkpoint).relations), added)
    if not (added if FLAGS.triples else model.relations):
        raise UserError('no usable triple: give --triples with rows such as "mattress,on,sidewalk"')
    if FLAGS.data_dir and chosen:
        from civic_jax.relations.adaptation import adapt
        from civic_jax.relations.civic_pairs import civic_pairs

        pairs = civic_pairs(model, _scenes(model.config.regions))
        model = adapt(model, pairs, chosen, workdir, FLAGS.batch_size, FLAGS.seed)
    split = {
        name: {" ".join(x): n for x, n in model.relations.items() if model.is_seen(x) == seen}
        for name, seen in (("seen", True), ("unseen", False))
    }
    write_atomically(workdir / "relation_set.json", json.dumps(split, indent=1).encode())
    save_weights(workdir / BEST_WEIGHTS, model.to_weights(), half=True)
    print(f"{workdir}: {len(split['seen'])} seen and {len(split['unseen'])} unseen triples")


def _read(source: str) -> list["TripleRecord"]:
    if FLAGS.data_dir and source.startswith("civic_issues/"):
        from civic_issues.loading import load_triples

        return load_triples(FLAGS.data_dir, source, "train")
    from civic_jax.triples.files import read_triples

    return read_triples(source)


def _stages() -> list["Stage"]:
    from civic_jax.relations.proportions import ProportionsConfig

    known: dict[str, Stage] = {
        "adversarial": stages.adversarial(FLAGS),
        "finetune": stages.finetuning(FLAGS),
        "proportions": ProportionsConfig(),
    }
    if len(set(FLAGS.stages) & set(known)) < len(FLAGS.stages):
        raise UserError(f"--stages takes {', '.join(known)}, each at most once")
    return [known[name] for name in FLAGS.stages]


def _scenes(regions: "RegionConfig | None") -> list["Scene"]:
    from civic_issues.loading import load_labelled_photos
    from civic_jax.checkpoints import load_models, open_detector
    from civic_jax.evaluation.detecting import detect_scenes

    detector = open_detector(load_models(FLAGS.checkpoint).detector)
    photos = [one.photo for one in load_labelled_photos(FLAGS.data_dir, FLAGS.dataset, "train")]
    if not all(photos):
        raise UserError("the dataset has boxes without photos: prepare it with its photos")
    return detect_scenes(detector, models.feature_cache(FLAGS, detector.features), photos, regions)
