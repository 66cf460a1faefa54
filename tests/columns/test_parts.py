"""The parts that learn from columns, each against an independent truth."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

import tail_torch as tt
from tail_torch.columns import decisions as folding
from tail_torch.columns import reward, trees
from tail_torch.columns.bases import category_basis, ramp_basis, smooth_basis
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.evidence import Logit, Prior
from tail_torch.columns.explanation import importances, rules
from tail_torch.columns.mixture import held_out_chances, slip_rate, weigh
from tail_torch.functional import action_values
from tail_torch.io.episodes import Column


def decisions(values, actions, lengths=None, categorical=()):
    lengths = np.ones(len(actions), int) if lengths is None else np.array(lengths)
    flags = np.isin(range(values.shape[1]), categorical)
    return Decisions.of(
        values, flags, actions, actions.max() + 1, lengths, np.random.default_rng(0)
    )


@pytest.mark.parametrize("lengths", [[7, 30, 2, 9, 9, 1, 14], [60], [1, 1], [900] * 40])
def test_folds_keep_episodes_whole_unless_there_are_too_few(lengths):
    count = sum(lengths)
    made = decisions(np.zeros((count, 1)), np.zeros(count, int), lengths)
    by_episode = np.split(made.folds, np.cumsum(lengths)[:-1])
    assert all(np.ptp(own) == 0 for own in by_episode) == (len(lengths) > 1)
    assert len(set(made.folds)) >= 2
    assert len(made.held_out) == (count if count <= folding.MOST_HELD_OUT else count // 5)


def test_a_sample_keeps_a_rare_action_and_weighs_the_others_up():
    actions = np.repeat([0, 1, 2], [9000, 960, 40])
    sample = decisions(np.zeros((10_000, 1)), actions).sample(1000, np.random.default_rng(0))
    assert 900 < len(sample) < 1100 and (sample.actions == 2).sum() == 40
    shares = np.bincount(sample.actions, sample.weights) / len(sample)
    assert shares == pytest.approx([0.9, 0.096, 0.004], rel=0.15)


def test_held_out_chances_come_from_fits_that_never_saw_the_decision():
    stream = np.random.default_rng(0)
    noise = decisions(stream.random((400, 2)), stream.integers(2, size=400))
    fits = [trees.grow_tree(each, stream) for each in noise.trainings(400, stream)]
    assert (fits[-1].chances(noise.values).argmax(1) == noise.actions).all()
    assert np.mean(held_out_chances(fits, noise).argmax(1) == noise.actions) < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_of_arrays_decides_as_scikit_learn_does(seed):
    stream = np.random.default_rng(seed)
    values, cases = stream.normal(size=(2, 500, 3))
    actions = (values[:, 0] > 0) + 2 * (stream.random(500) < 0.2)
    values[stream.random(500) < 0.2 + 0.5 * (actions == 2), 1] = np.nan
    cases[stream.random(cases.shape) < 0.2] = np.nan
    logged, grower = decisions(values, actions), DecisionTreeClassifier(min_samples_leaf=3)
    ours = trees._grow(grower, [logged], trees.Questions.of(logged), stream)
    theirs = grower.predict_proba(ours.questions.answers(cases))
    assert np.allclose(ours.chances(cases), theirs, atol=1e-6)


@pytest.mark.parametrize(("centre", "unit"), [(1.7e12, 1), (0, 1e-12)])
def test_a_tree_tells_apart_numbers_that_single_precision_would_not(centre, unit):
    values, actions = centre + unit * np.arange(100.0)[:, None], 1 * (np.arange(100) > 36)
    tree = trees.grow_tree(decisions(values, actions), np.random.default_rng(0))
    assert (tree.chances(values).argmax(1) == actions).all()


def test_bases_are_straight_between_knots_and_calm_at_odd_values():
    values = np.append(np.random.default_rng(0).normal(50, 5, 500), [np.nan, 1e9])
    for basis in ramp_basis(values), smooth_basis(values, 4):
        line = basis(np.array([45.0, 50, 55]))[:, 0]
        assert line == pytest.approx([-1, 0, 1], abs=0.15)  # The slip of the pen has no say.
        missing, huge = basis(np.array([np.nan, 1e300]))
        assert missing[-1] == 1 and not missing[:-1].any() and abs(huge).max() < 15
    assert not category_basis(np.array([0.0, 1, 1]))(np.array([-1, np.nan])).any()


def logit(slip):
    stream = np.random.default_rng(0)
    terms, offsets = stream.normal(size=(300, 3, 6)), stream.normal(size=(300, 3))
    actions = (offsets + terms @ [3, -2, 0, 0, 0, 0] + stream.gumbel(size=(300, 3))).argmax(1)
    parts = terms, offsets, actions, stream.uniform(0.5, 1.5, 300)
    return parts, Logit(*map(torch.tensor, parts), slip), Prior.of([2, 4], torch.device("cpu"))


@pytest.mark.parametrize("slip", [0, 0.1])
def test_newton_finds_the_most_probable_weights(slip):
    (terms, offsets, actions, counts), model, prior = logit(slip)

    def loss(weights):
        chances = (1 - slip) * softmax(offsets + terms @ weights, 1) + slip / 3
        return weights @ weights / 50 - counts @ np.log(chances[range(300), actions])

    weights, _ = model.most_probable(prior, torch.zeros(6).double(), steps=30)
    assert loss(weights.numpy()) < minimize(loss, np.zeros(6)).fun + 0.05


def test_the_evidence_shrinks_a_group_that_explains_nothing():
    _, model, prior = logit(0)
    weights = torch.zeros(6).double()
    for _ in range(10):
        weights, curvature = model.most_probable(prior, weights)
        prior = prior.updated(weights, curvature)
    assert prior.variances[0] > 2 > 0.3 > prior.variances[1]


def test_the_weights_of_a_true_mixture_are_found():
    stream = np.random.default_rng(0)
    parts = dict(
        zip(["tree", "forest", "networks"], stream.dirichlet([0.2] * 3, (3, 5000)), strict=True)
    )
    actions = stream.multinomial(1, 0.7 * parts["tree"] + 0.3 * parts["forest"]).argmax(1)
    assert weigh(parts, actions, 0) == pytest.approx({"tree": 0.7, "forest": 0.3}, abs=0.03)


@pytest.mark.parametrize("slip", [0, 0.2])
def test_slips_are_told_from_a_classifier_that_is_wrong_for_a_while(slip):
    stream = np.random.default_rng(0)
    meant = stream.integers(3, size=4000)
    actions = np.where(stream.random(4000) < slip, stream.integers(3, size=4000), meant)
    meant[1000:1600] += 1
    assert slip_rate(np.eye(3)[meant % 3], actions) == pytest.approx(slip, abs=0.03)


@pytest.mark.parametrize("steps", [1, 4])
def test_the_slopes_are_the_jacobian_of_the_public_operator(storage, steps):
    stream = np.random.default_rng(0)
    table = stream.dirichlet(np.full(9, 0.3), (steps, 9, 2))
    table = table.squeeze() * (table.squeeze() > 0.1)
    task = tt.make_task(tt.MDP(table / table.sum(-1, keepdims=True), np.full(9, 1 / 9), 4))
    terms, weights = torch.tensor(stream.normal(size=(2, 9, 3))), torch.tensor([1.0, -2, 0.5])
    transitions, cells = task.dynamics.transitions, torch.tensor([[0, 0, 2, 3], [1, 8, 4, 4]])

    def plan(weights):
        return action_values((terms @ weights).T[None, None], transitions, temperature=1)[0]

    expected = torch.autograd.functional.jacobian(lambda w: plan(w)[*cells], weights.double())
    policy = plan(weights.double()).mT.softmax(1).float()
    slopes = reward._slopes(terms.float(), reward._matrices(transitions), policy, *cells)
    assert torch.allclose(slopes.double(), expected, atol=1e-4)


def test_rules_say_what_the_policy_does_even_for_a_rare_action():
    stream = np.random.default_rng(0)
    values = np.column_stack([stream.integers(3, size=3000), stream.random((3000, 2)) * 100])
    values[:60, 1] = np.nan

    def advise(rows):
        return np.select([np.isnan(rows[:, 1]), (rows[:, 1] > 70) & (rows[:, 0] == 1)], [2, 1])

    columns = [Column("site", ["a", "b", "c"]), Column("load"), Column("noise")]
    found = rules(decisions(values, advise(values), categorical=[0]), columns, stream)
    said = {rule.action: sorted(rule.conditions) for rule in found}
    assert said[1] == ["load is above 70", "site is b"] and "load is missing" in said[2]
    assert all(rule.agreement == 1 for rule in found)
    assert sum(rule.cases for rule in found) == pytest.approx(1)
    site, load, noise = importances(values, np.ones(3000), advise, stream)
    assert site == pytest.approx(0.3 * 4 / 9, abs=0.02) and load > site and noise == 0
