"""`civic train --model=motifnet`."""

import dataclasses
import json

from absl import flags

from streetgraph.errors import UserError

_BATCH_SIZE = 32
_VALIDATE_EVERY = 200


def define_flags(values: flags.FlagValues) -> None:
    for name, default, meaning in (
        ("context_width", 128, "the width of each LSTM; MotifNet's authors use 512"),
        ("pair_width", 512, "the width of a pair's representation; the paper uses 4096"),
    ):
        flags.DEFINE_integer(
            name, default, f"motifnet: {meaning}.", lower_bound=1, flag_values=values
        )


def run(values: flags.FlagValues) -> None:
    from civic_issues.loading import dataset_name, load_scene_graphs
    from civic_jax.relations import pretraining
    from streetgraph.training.batches import shuffled_batches
    from streetgraph.training.loop import RunConfig, train

    dataset = dataset_name(values.data_dir, "scene_graphs", values.dataset)
    graphs = [load_scene_graphs(values.data_dir, dataset, x) for x in ("train", "validation")]
    if not all(graphs):
        raise UserError(f"{dataset} is too small to split for validation: give more scene graphs")
    config = dataclasses.replace(
        pretraining.config_for(graphs[0]),
        context_width=values.context_width,
        pair_width=values.pair_width,
    )
    training, validation = (pretraining.pad_graphs(config, split) for split in graphs)
    options = pretraining.PretrainingConfig(
        steps=values.steps or pretraining.PretrainingConfig.steps,
        learning_rate=values.learning_rate or pretraining.PretrainingConfig.learning_rate,
    )
    batch_size = values.batch_size or _BATCH_SIZE
    settings = {"dataset": dataset, "batch_size": batch_size, **dataclasses.asdict(options)}
    scores = train(
        pretraining.pretraining_task(config, options, training, validation),
        shuffled_batches(training, batch_size, values.seed),
        RunConfig(values.workdir, options.steps, values.seed, _VALIDATE_EVERY, settings=settings),
    )
    print(json.dumps(scores))
