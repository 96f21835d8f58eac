"""The part of `civic reproduce` that pre-trains, adapts, scores and writes, for any data."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags
from etils import epath

from civic_cli import (
    evaluate_relations,
    evaluate_scene_graphs,
    models,
    stages,
    train,
    train_motifnet,
)
from civic_issues.loading import dataset_name, load_labelled_photos, load_scene_graphs
from civic_jax.checkpoints import AnyDetector, load_models, open_detector
from civic_jax.evaluation.detecting import detect_scenes
from civic_jax.evaluation.scene_graphs import score_scene_graphs
from civic_jax.relations.labelled import ClassPair, config_for
from civic_jax.relations.model import RelationModel
from civic_jax.relations.pretraining import PretrainingConfig, pretrain
from civic_jax.relations.scene import Scene
from civic_jax.reproduction import tables
from civic_jax.reproduction.experiments import Cases, Experiment, hidden_pairs
from civic_jax.reproduction.settings import Adaptation, Comparison
from civic_jax.reproduction.tsne import draw_tsne
from civic_jax.vocabulary import Triple
from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS
from streetgraph.weights import load_weights

_TITLES = {"hidden_pairs": "Hidden pairs of the scene graphs", "civic_photos": "Civic photos"}


def train_flags(values: flags.FlagValues, recipe: str, more: Sequence[str]) -> flags.FlagValues:
    """What `civic train` would make of a packaged recipe, followed by `more`."""
    file = Path(__file__).parent / "recipes" / f"{recipe}.flags"
    passed = [
        f"--{x}={values[x].value}" for x in ("data_dir", "workdir", "vgg16") if values[x].value
    ]
    train.FLAGS.unparse_flags()
    if left := train.FLAGS(["train", f"--flagfile={file}", *passed, *more])[1:]:
        raise UserError(f"unexpected {left[0]}: only flags of `civic train` may follow `--`")
    return train.FLAGS


def _digest(content: object) -> str:
    """For a folder's name, so that changed inputs get runs of their own."""
    return hashlib.sha256(repr(content).encode()).hexdigest()[:8]


class Study:
    """Source scene graphs and a detector. Set `civic` to adapt to photos as well."""

    def __init__(
        self,
        values: flags.FlagValues,
        dataset: str,
        recipe: PretrainingConfig,
        detector: AnyDetector,
    ) -> None:
        self._values, self._dataset, self._recipe, self._detector = (
            values,
            dataset,
            recipe,
            detector,
        )
        self._workdir, self._seeds = epath.Path(values.workdir), sorted(set(map(int, values.seeds)))
        cache = models.feature_cache(values, recipe.regions.trunk) if recipe.regions else None
        self._graphs = {x: load_scene_graphs(values.data_dir, dataset, x, cache) for x in SPLITS}
        self._sources: dict[int, dict[str, RelationModel]] = {}
        self.civic: Experiment | None = None
        self.experiments: Sequence[str] = ()

    def scenes(self, photos: Sequence[bytes | Path]) -> list[Scene]:
        cache = models.feature_cache(self._values, self._detector.features)
        return detect_scenes(self._detector, cache, photos, self._recipe.regions)

    def on_dataset(self, boxes: str | None, relations: Mapping[Triple, int]) -> Experiment:
        """Adapts on a dataset's training photos, and tests on those in --relation_labels."""
        photos = {x: load_labelled_photos(self._values.data_dir, boxes, x) for x in SPLITS}
        labels: dict[str, Any] = {}
        for path in self._values.relation_labels:
            labels |= evaluate_relations.read_labels(path, photos["validation"] + photos["test"])
        chosen = [[x for x in photos[split] if x.name in labels] for split in SPLITS[1:]]
        if labels and not all(chosen):
            raise UserError("--relation_labels must cover both validation and test photos")
        validation, test = (
            Cases(
                self.scenes([x.photo for x in some]),
                [{y.triple for y in labels[x.name]} for x in some],
            )
            for some in chosen
        )
        return Experiment(
            relations, self.scenes([x.photo for x in photos["train"]]), validation, test
        )

    def run(self) -> str:
        """Writes each experiment's tables and figure, and returns all the tables."""
        if "civic_photos" in self.experiments and not (self.civic and self.civic.test.scenes):
            raise UserError("civic_photos has no truth: give --relation_labels or photo complaints")
        parts = [self._compare(name) for name in self.experiments]
        if self.civic and "civic_photos" not in self.experiments:
            comparison = self._comparison("civic_photos", self._seeds[0])
            self._draw("civic_photos", comparison)
        return "\n\n".join([*parts, self._table_7()] if self._sources else parts)

    def _pretrained(self, folder: epath.Path, seed: int, hidden: Sequence[ClassPair]) -> Any:
        training, validation = self._graphs["train"], self._graphs["validation"]
        vgg16, trained = models.towers(self._values).vgg16, {}
        for name, decoder in (("motifnet", True), ("wd", False)):
            recipe = dataclasses.replace(self._recipe, decoder=decoder, seed=seed)
            pretrain(training, validation, recipe, folder / name, self._dataset, hidden, vgg16)
            trained[name] = RelationModel.from_weights(load_weights(folder / name))
        return trained

    def _comparison(self, name: str, seed: int) -> Comparison:
        folder, values = self._workdir / name / f"seed-{seed}", self._values
        if name == "hidden_pairs":
            config = config_for(self._graphs["train"], self._recipe.vocabulary)
            experiment = hidden_pairs(config, self._graphs, seed)
            sources = self._pretrained(folder, seed, sorted(experiment.hidden))
            write_atomically(folder / "hidden.json", json.dumps(sorted(experiment.hidden)).encode())
        else:
            assert self.civic
            experiment, sources = self.civic, self._pretrained(folder, seed, ())
            self._sources[seed] = sources
        how = Adaptation(stages.adversarial(values), stages.finetuning(values), values.batch_size)
        folder /= f"adapted-{_digest((how, sorted(experiment.relations.items())))}"
        return Comparison(experiment, sources["motifnet"], sources["wd"], how, folder, seed)

    def _compare(self, name: str) -> str:
        outcomes = []
        for seed in self._seeds:
            comparison = self._comparison(name, seed)
            outcomes.append(comparison.run())
            if seed == self._seeds[0]:
                self._draw(name, comparison)
        scores = {seed: one._asdict() for seed, one in zip(self._seeds, outcomes, strict=True)}
        write_atomically(
            self._workdir / name / "scores.json", json.dumps(scores, indent=1).encode()
        )
        return "\n\n".join(
            self._write(
                f"{name}/table{number}.md", f"Table {number}: {_TITLES[name]}", table(outcomes)
            )
            for number, table in ((3, tables.table_3), (9, tables.table_9))
        )

    def _draw(self, name: str, comparison: Comparison) -> None:
        panels = {"Before": comparison.before, "After": comparison.after}
        write_atomically(self._workdir / name / "figure5.png", draw_tsne(panels, comparison.pairs))

    def _table_7(self) -> str:
        config = self._sources[self._seeds[0]]["wd"].config
        graphs, findings = evaluate_scene_graphs.load(
            self._values, self._dataset, ["test"], config, self._detector
        )
        runs = [
            {name: score_scene_graphs(one, graphs, (), findings) for name, one in trained.items()}
            for trained in self._sources.values()
        ]
        title = f"Table 7: {len(graphs)} test images of the scene graphs"
        return self._write("table7.md", title, tables.table_7(runs))

    def _write(self, file: str, title: str, table: str) -> str:
        text = f"# {title}\n\n{table}"
        write_atomically(self._workdir / file, f"{text}\n".encode())
        return text


def from_prepared_data(values: flags.FlagValues, overrides: Sequence[str]) -> Study:
    """With the shipped relation set and detector, or those of --checkpoint."""
    recipe = train_motifnet.recipe(train_flags(values, "motifnet", overrides))
    weights, dataset = load_models(values.checkpoint), dataset_name(values.data_dir, "scene_graphs")
    study = Study(values, dataset, recipe, open_detector(weights.detector))
    with_photos = ["civic_photos"] if values.relation_labels else []
    study.experiments = values.experiments or ["hidden_pairs", *with_photos]
    if with_photos and "civic_photos" in study.experiments:
        study.civic = study.on_dataset(
            None, RelationModel.from_weights(weights.relations).relations
        )
    return study
