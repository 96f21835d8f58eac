import dataclasses

import jax
import numpy as np
import pytest

from civic_jax.relations.adaptation import adapt
from civic_jax.relations.adversarial import AdversarialConfig, adversarial_task, balanced_batches
from civic_jax.relations.civic_pairs import civic_pairs
from civic_jax.relations.finetuning import (
    FinetuningConfig,
    any_predicate_loss,
    every_predicate_loss,
    finetuning_task,
)
from civic_jax.relations.proportions import ProportionsConfig, match_proportions
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError
from streetgraph.training.step import initial_state, make_step


@pytest.fixture(scope="module")
def scenes(random_scenes):
    return random_scenes(["car", "street", "pothole", "tree"], 50)


@pytest.fixture(scope="module")
def pairs(small_model, scenes):
    return civic_pairs(small_model, scenes)


def changed(before, after):
    same = jax.tree.map(np.array_equal, dict(before), dict(after))
    return {name for name in same if not all(jax.tree.leaves(same[name]))}


def test_pairs_are_those_of_the_relation_set(scenes, pairs):
    def count(subject):
        return sum(one.labels.count(subject) * one.labels.count("street") for one in scenes)

    assert (pairs.seen.sum(), (~pairs.seen).sum()) == (count("car"), count("pothole"))
    assert (pairs.in_relation_set.sum(-1) == np.where(pairs.seen, 1, 2)).all()


def test_the_two_players_take_turns_and_pull_opposite_ways(small_model, pairs):
    config = AdversarialConfig(discriminator_width=32, model_learning_rate=0.05)
    task = adversarial_task(small_model, pairs, config)
    assert [task.objective_at(step) for step in (0, 149, 150, 199, 200)] == [0, 0, 1, 1, 0]
    batches, state = balanced_batches(pairs, 32, 0), initial_state(task, 0)
    snapshots, accuracies = [jax.tree.map(np.array, state.params)], []
    for objective, steps in enumerate((range(150), range(150, 200))):
        update = make_step(task, 0, objective)
        for step in steps:
            state, measured = update(state, batches(step))
            if step == 150:
                first_model_loss = measured["model_loss"]
        snapshots.append(jax.tree.map(np.array, state.params))
        accuracies.append(task.validate(state.params, state.model_state)["discriminator_accuracy"])
    assert changed(*snapshots[:2]) == {"discriminator"}
    assert changed(*snapshots[1:]) == {"motifnet"}
    assert changed(small_model.params, snapshots[2]["motifnet"]) == {"w_h", "w_t"}
    # With inverted labels, a discriminator that is right means a large loss for the model.
    assert accuracies[0] > 0.9 and first_model_loss > 1
    assert accuracies[1] < accuracies[0] - 0.1


def test_fine_tuning_losses_by_hand():
    logits, allowed = np.log([[0.5, 0.3, 0.2]]) + 4, np.array([[False, True, True]])
    assert every_predicate_loss(logits, allowed)[0] == pytest.approx(-np.log(0.3 * 0.2))
    assert any_predicate_loss(logits, allowed)[0] == pytest.approx(-np.log(0.3 + 0.2))


def test_stages_chain_and_a_finished_run_resumes_to_the_same_weights(small_model, pairs, tmp_path):
    stages = [AdversarialConfig(1, 3, 1, 8), FinetuningConfig(epochs=10, learning_rate=1e-2)]
    first, again = (adapt(small_model, pairs, stages, tmp_path, 16) for _ in range(2))
    assert changed(small_model.params, first.params) == {"w_h", "w_t", "w_r", "pair_bias"}
    assert not changed(first.params, again.params)
    validate = finetuning_task(small_model, pairs, stages[1]).validate
    assert validate(first.params, {})["loss"] < validate(small_model.params, {})["loss"]


def test_photos_without_the_needed_pairs_are_refused(small_model, random_scenes):
    with pytest.raises(UserError, match="no photo shows"):
        civic_pairs(small_model, [])
    unseen_only = civic_pairs(small_model, random_scenes(["pothole", "street"], 5))
    with pytest.raises(UserError, match="both seen and unseen"):
        balanced_batches(unseen_only, 8, 0)


def test_matching_proportions_moves_only_the_unseen_bias_to_the_counted_shares(small_model, pairs):
    def chances(model, seen):
        logits = model.network.apply({"params": model.params}, pairs.codes, method="classify")
        return np.asarray(jax.nn.softmax(logits))[pairs.seen == seen]

    # 8 complaints of the unseen pair, against 40 of the seen one.
    relations = {**small_model.relations, Triple("car", "on", "street"): 40}
    before = dataclasses.replace(small_model, relations=relations)
    after = match_proportions(before, pairs, ProportionsConfig())
    assert changed(before.params, after.params) == {"pair_bias"}
    np.testing.assert_array_equal(chances(before, True), chances(after, True))
    expected = dict(zip(after.config.predicates, chances(after, False).sum(0), strict=True))
    a_complaint = chances(before, True)[:, 1:].sum() / 40
    assert expected["in"] == pytest.approx(6 * a_complaint, rel=0.02)
    assert expected["near"] == pytest.approx(2 * a_complaint, rel=0.02)


def test_the_starred_discriminator_sees_half_as_much(small_model, pairs):
    tasks = (
        adversarial_task(
            small_model, pairs, AdversarialConfig(discriminator_width=32, with_context=x)
        )
        for x in (True, False)
    )
    shapes = (jax.eval_shape(x.init, jax.random.key(0))[0]["discriminator"] for x in tasks)
    assert [one["Dense_0"]["kernel"].shape for one in shapes] == [(18, 32), (9, 32)]
