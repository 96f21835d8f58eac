"""The paper's sizes, which are too large to train here, checked by their shapes."""

import dataclasses
import importlib.resources

import jax
import numpy as np
import pytest

from civic_cli import recipe_flags, train, train_motifnet
from civic_jax.backbones.regions import RegionConfig, pretrained_regions
from civic_jax.rcnn.network import FasterRcnn, RcnnConfig
from civic_jax.relations.labelled import config_for
from civic_jax.relations.motifnet import MotifNet, Objects, Pixels
from civic_jax.relations.padding import ALL_PAIRS
from streetgraph.errors import UserError

MAPS = jax.ShapeDtypeStruct((1, 37, 37, 512), np.float16)


def parsed(recipe):
    folder = importlib.resources.files("civic_cli") / "recipes"
    train.FLAGS.unparse_flags()
    train.FLAGS(["train", f"--flagfile={folder / recipe}.flags", "--data_dir=a", "--workdir=b"])
    return train.FLAGS


def test_the_papers_recipes_give_networks_that_fit_vgg16s_own_layers():
    key, regions = jax.random.key(0), recipe_flags.regions(parsed("paper_faster_rcnn"))
    detector = jax.eval_shape(FasterRcnn(RcnnConfig(("a", "b"), regions)).init, key, MAPS)["params"]
    recipe = train_motifnet.recipe(parsed("paper_motifnet"))
    assert recipe.regions == regions and (recipe.epochs, regions.trunk.size) == (32, 37 * 16)
    config = dataclasses.replace(
        config_for([], recipe.vocabulary), regions=regions, pair_width=recipe.pair_width
    )
    boxes = np.zeros((1, 16, 4), np.float32)
    objects = Objects(np.zeros((1, 16), np.int32), boxes, np.ones((1, 16), bool))
    relations = jax.eval_shape(
        MotifNet(config).init, key, objects, ALL_PAIRS[None], Pixels(MAPS, boxes)
    )["params"]
    for params in (detector, relations):
        assert params["regions"]["fc6"]["kernel"].shape == (7 * 7 * 512, 4096)
    assert relations["w_r"]["kernel"].shape == (4096, 1 + 32)


def test_vgg16s_layers_are_taken_only_at_their_own_width(small_vgg):
    assert pretrained_regions(RegionConfig(), str(small_vgg)) == {}
    with pytest.raises(UserError, match="--region_width=24"):
        pretrained_regions(RegionConfig(channels=0), str(small_vgg))
