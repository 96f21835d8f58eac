"""Trains and scores Table 1's runs. Each has its own folder, so processes can share the work."""

import dataclasses
import json
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

from etils import epath

from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.paper.catalogue import MODELS as PAPER_MODELS
from ggt_jax.reproduction import scores
from ggt_jax.tiles.noise import LEVELS
from ggt_jax.tiles.tile_set import TileSet
from ggt_jax.training.pretraining import pretrain
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.task import train
from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError
from streetgraph.weights import check_format_version

FORMAT_VERSION = 1
# The public code pre-trains for 15 epochs, and the paper trains for 200.
_PRETRAINING_SHARE = 15 / 200
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    """`pretraining` is "autoencoder", "denoising" or "none"."""

    model: str
    pretraining: str
    seed: int
    recipe: Recipe
    settings: Mapping[str, Any]
    validate_every: int


class Experiment:
    """Runs that share a dataset, a number of training tiles and the tiles they are scored on."""

    def __init__(
        self, workdir: epath.PathLike, tiles: TileSet, training_tiles: int, max_tiles: int | None
    ) -> None:
        self.workdir = epath.Path(workdir)
        self._tiles = tiles
        self._training_tiles = training_tiles
        self._validation = tiles.split("validation").sample(max_tiles)
        self._test = tiles.split("test").sample(max_tiles)
        self.terms = {
            "dataset": tiles.name,
            "training_tiles": training_tiles,
            "test_tiles": len(self._test.nodes),
        }
        self._claim_workdir()

    def complete(self, run: Run) -> None:
        """Trains or resumes `run`, then scores its best weights, unless that is already done."""
        folder = self.workdir / f"{run.model}-{run.pretraining}-{run.seed}"
        self._record(folder, dataclasses.asdict(run), lambda: self._train_and_score(run, folder))

    def score_baseline(self, name: str, read: scores.Read) -> None:
        """Adds a method that needs no training."""
        run = {"model": name, "pretraining": "none"}
        self._record(self.workdir / name, run, lambda: self._test_scores(read))

    def records(self) -> list[dict[str, Any]]:
        """Every finished run in the work directory, whichever process made it."""
        return [_read(file) for file in sorted(self.workdir.glob("*/scores.json"))]

    def _claim_workdir(self) -> None:
        file = self.workdir / "experiment.json"
        if not file.exists():
            _write(file, self.terms)
        stored = _read(file)
        for name, value in self.terms.items():
            if stored.get(name) != value:
                raise UserError(
                    f"{self.workdir} holds another experiment ({name} is {stored.get(name)}, not "
                    f"{value}): repeat its settings, or choose a new --workdir"
                )

    def _record(
        self, folder: epath.Path, run: Mapping[str, Any], measure: Callable[[], dict[str, float]]
    ) -> None:
        file = folder / "scores.json"
        if not file.exists() or _read(file).get("run") != run:
            _log.info("running %s", folder)
            _write(file, {"run": run, "scores": measure()})

    def _train_and_score(self, run: Run, folder: epath.Path) -> dict[str, float]:
        batch_size, encoder = run.recipe.batch_size, None
        if run.pretraining != "none":
            encoder = folder / "encoder"
            budget = math.ceil(_PRETRAINING_SHARE * self._training_tiles)
            denoising = run.pretraining == "denoising"
            pretrain(self._tiles, encoder, budget, denoising, batch_size, run.seed)
        best = train(
            run.model,
            self._tiles,
            folder,
            math.ceil(self._training_tiles / batch_size),
            run.recipe,
            run.settings,
            run.seed,
            run.validate_every,
            encoder,
        )
        trained = scores.load_trained(folder)
        measured = {**self._test_scores(trained.reader()), "best_step": best["step"]}
        if run.model in PAPER_MODELS:  # Other models' losses are not equation 5.
            measured |= scores.validation_losses(trained, self._validation)
        return measured

    def _test_scores(self, read: scores.Read) -> dict[str, float]:
        noisy = scores.noisy_streetmover(read, self._test, LEVELS["medium"])
        return {**evaluate(read, self._test, scores.BOTH_STREETMOVERS), "streetmover_noisy": noisy}


def _write(file: epath.Path, content: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1)
    write_atomically(file, text.encode())


def _read(file: epath.Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
        version = content["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged or is not ours: move it away and run again") from error
    check_format_version(file, version, FORMAT_VERSION)
    return content
