import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from problems import Random, assert_close, trajectories
from test_solvers import random_game, solve
from torch import nn

import tail_torch as tt
from tail_torch.ensemble import Ensemble, estimator_for
from tail_torch.errors import InputError
from tail_torch.estimators import Frequencies, TransitionAware
from tail_torch.models.features import encode_states
from tail_torch.models.links import IntoBox
from tail_torch.models.networks import MLP
from tail_torch.solvers import BestResponse, Gradient
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.space import Space

SMALL = partial(MLP, hidden=[16])
GRID = "solver=gradient env=gridworld env.size=3 env.horizon=5 demos.count=4 reward=mlp policy=mlp"


class Loud(nn.Sequential):
    """A user's module, with dropout and outputs far outside the box."""

    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs, 8), nn.Dropout(), nn.Linear(8, outputs))

    def forward(self, features):
        return 100 * super().forward(features)


@pytest.fixture
def brief_cloning(monkeypatch):
    """For commands, most of whose time would go into the ensemble."""
    member = Ensemble._member
    monkeypatch.setattr(
        Ensemble, "_member", lambda self, *given: member(replace(self, updates=5), *given)
    )


@pytest.mark.parametrize("network", [SMALL, Loud], ids=["mlp", "loud"])
def test_the_certificate_is_the_tabular_one(network):
    game, problems, values, task = random_game(per_step=True)
    result = solve(Gradient(iterations=60, reward=network, policy=network), game, task)
    for run, problem in enumerate(problems):
        reached = problem.occupancy(result.policy[run].numpy())
        distance = np.abs(game.target[run].numpy() - reached).sum()
        assert_close(result.estimate_distance[run], distance)
        assert distance - result.duality_gap[run] - 1e-8 <= values[run] <= distance + 1e-8


def test_a_reward_stays_in_the_box_and_can_come_back_from_outside():
    scores = torch.tensor([-3.0, -3, 0.5, 3, 3], requires_grad=True)
    reward = IntoBox.apply(scores)
    reward.backward(torch.tensor([-2.0, 2, 2, -2, 2]))
    assert reward.tolist() == [-1, -1, 0.5, 1, 1] and scores.grad.tolist() == [0, 2, 2, -2, 0]


def test_a_deep_policy_follows_an_expert_that_changes_with_the_step():
    task = tt.make_task(tt.envs.ResetCliff(5, 3, 5, demos=4, drift=1), [7])
    algorithm = tt.TAIL(solver=Gradient(iterations=200, reward=MLP, policy=MLP))
    assert tt.fit(task, task.demonstrate(60), algorithm).runs[0]["value_gap"] < 0.05


def test_a_seed_gives_the_same_policy_alone_and_in_a_batch_whatever_the_global_state():
    solver = Gradient(iterations=30, reward=Loud, policy=SMALL)
    algorithm = tt.TAIL(solver=solver, estimator=Ensemble(SMALL, members=2, updates=20))

    def learn(seeds):
        torch.manual_seed(len(seeds))
        task = tt.make_task(tt.envs.Gridworld(3), seeds)
        return tt.fit(task, task.demonstrate(4), algorithm).policy.probabilities

    assert_close(learn([5])[0], learn([4, 5, 6])[1], atol=1e-8)


@pytest.mark.parametrize("job", ["algo=tail", "algo=mbtail algo.episodes=10 dtype=float32"])
def test_a_run_resumes_exactly(train, job, brief_cloning, monkeypatch):
    job = f"{job} {GRID} algo.tolerance=0"
    half = train(f"{job} algo.iterations=10").result
    whole = train(f"{job} algo.iterations=20", "whole")
    rewards, clip = [], IntoBox.apply
    monkeypatch.setattr(IntoBox, "apply", lambda scores: rewards.append(scores) or clip(scores))
    resumed = train(f"{job} algo.iterations=20")
    assert len(rewards) == 10
    assert resumed.result["runs"] == whole.result["runs"] != half["runs"]
    assert np.array_equal(resumed.policy, whole.policy)


def test_features_are_scaled_and_only_graded_ones_get_waves():
    features = torch.tensor([[[2.0, 0, 7], [3, 5, 7], [6, 5, 7]]], dtype=torch.float64)
    (encoded,) = encode_states(Space(1, 1, 3, 2, features=features), octaves=1)
    assert_close(encoded, [[0, 0, 0, 0, 1], [0.25, 1, 0, 1, 0], [1, 1, 0, 0, 1]])


def test_what_cannot_work_is_refused(train):
    job = "algo=tail solver=gradient algo.iterations=1"
    large = "env=standard_imitation env.states=3000 env.horizon=1"
    train(f"{job} {large} reward=linear").assert_refused("features", "3,000")
    train(f"{job} policy=mlp policy._target_=torch.nn.Linear").assert_refused("policy", "hidden")
    train(f"{job} reward=linear reward._target_=torch.nn.Identity").assert_refused("must map")
    train(f"{job} reward=linear reward._target_=operator.add").assert_refused("nn.Module")
    game, _, _, task = random_game()
    frozen = Gradient(policy=lambda *sizes: nn.Linear(*sizes).requires_grad_(False))
    with pytest.raises(InputError, match="parameters to learn"):
        solve(frozen, game, task)


def test_an_estimator_that_is_left_out_suits_the_policy_and_a_named_one_stays():
    deep = Gradient(policy=SMALL, octaves=1)
    assert estimator_for(deep, None) == Ensemble(SMALL, octaves=1)
    assert estimator_for(deep, Ensemble(members=2)) == Ensemble(SMALL, members=2, octaves=1)
    for solver in BestResponse(), Gradient(reward=MLP), Gradient(policy=partial(nn.Linear)):
        assert estimator_for(solver, None) == TransitionAware()
    for chosen in Frequencies(), TransitionAware(), Ensemble(MLP):
        assert estimator_for(deep, chosen) is chosen


@pytest.mark.parametrize(
    ("job", "ran"),
    [
        ("algo=tail policy=mlp", Ensemble),
        ("algo=mbtail algo.episodes=5 policy=mlp", Ensemble),
        ("algo=tail policy=linear", TransitionAware),
        (
            "algo=tail policy=mlp algo.estimator._target_=tail_torch.estimators.TransitionAware",
            TransitionAware,
        ),
    ],
)
def test_the_saved_estimator_is_the_one_that_ran(train, monkeypatch, job, ran):
    used = []
    monkeypatch.setattr(
        TransitionAware, "__call__", lambda own, demos, *_: used.append(own) or demos.frequencies()
    )
    result = train(f"{job} solver=gradient algo.iterations=1 env=gridworld env.size=2").result
    assert [type(estimator) for estimator in used] == [ran]
    assert result["settings"]["algo.estimator._target_"] == f"{ran.__module__}.{ran.__name__}"


@pytest.mark.parametrize("algorithm", [tt.TAIL, partial(tt.MBTAIL, episodes=10)])
def test_both_learners_use_the_ensemble(algorithm, monkeypatch):
    used = []
    monkeypatch.setattr(
        Ensemble, "clone", lambda self, *given: used.append(self) or TransitionAware().clone(*given)
    )
    task, _ = Random().build([0])
    tt.fit(task, task.demonstrate(4), algorithm(solver=Gradient(iterations=1, policy=SMALL)))
    assert [ensemble.network for ensemble in used] == [SMALL]


def line(expert, seeds=(0,)):
    """One step, in states that lie along a line."""
    states = len(expert)
    stay = np.repeat(np.eye(states)[:, None], 2, axis=1)
    mdp = tt.MDP(stay, np.full(states, 1 / states), 1, None, expert, np.arange(states)[:, None])
    return tt.make_task(mdp, seeds)


def test_the_ensemble_knows_the_states_between_those_that_it_saw():
    task = line(np.arange(41) // 21)
    seen = np.arange(0, 41, 2)[:, None]
    demos = trajectories(task.space, seen.repeat(2, 1).tolist(), (seen // 21).tolist())
    clone = Ensemble().clone(demos, task.streams("estimator"))
    assert (clone <= task.expert).all() and clone.sum() >= 38
    assert Ensemble(agreement=1, updates=1).clone(demos, task.streams("e")).sum() == len(seen)


def test_guesses_that_are_sure_and_wrong_are_held_to_the_stated_bound():
    """The bound is a mean over D2, so take that mean exactly: leave each of n + 1 out in turn."""
    task = line(np.random.default_rng(0).integers(2, size=200))  # Half of all guesses are wrong.
    first, others = task.demonstrate(40).split(task.streams("split"), 20)
    ensemble = Ensemble(SMALL, members=1, agreement=0.6, updates=30, rate=0.05)

    def wrong(witnesses):
        clone = replace(ensemble, witnesses=witnesses).clone(first, task.streams("e"))
        return others.look_up_cells((clone * (1 - task.expert)).sum(-1, True)).flatten()

    everyone = torch.arange(len(others))
    met = [wrong(others.select(everyone[None, everyone != out]))[out] for out in everyone]
    assert sum(met) == 1 and wrong(None).sum() > 4


def test_the_estimate_keeps_no_guess_that_a_demonstration_refutes():
    task = line(np.random.default_rng(0).integers(2, size=200))
    demos = task.demonstrate(40)
    ensemble = Ensemble(SMALL, members=1, agreement=0.6, updates=30, rate=0.05)
    clone, _ = ensemble.estimate(demos, partial(occupancy, task.dynamics), task.streams("e"))
    assert demos.look_up_cells((clone * (1 - task.expert)).sum(-1, True)).sum() == 0


def test_each_step_of_the_estimate_has_the_mass_of_a_distribution():
    task, _ = Random().build([0, 1])
    given = task.demonstrate(5), partial(occupancy, task.dynamics)
    published = TransitionAware()(*given, task.streams("e"))
    mass = published.sum((2, 3), True)
    assert (mass - 1).abs().max() > 0.1
    silent = Ensemble(SMALL, members=1, agreement=1, updates=1)
    assert_close(silent(*given, task.streams("e")), published / mass)


def test_one_demonstration_gives_its_own_frequencies():
    task, _ = Random().build([0])
    demos, ensemble = task.demonstrate(1), Ensemble(SMALL, members=2, updates=2)
    estimate = ensemble(demos, partial(occupancy, task.dynamics), task.streams("estimator"))
    assert_close(estimate, demos.frequencies())


def test_tail_plus_keeps_a_guess_that_networks_cannot_improve_on():
    task = tt.make_task(tt.envs.Gridworld(3))
    demos, solver = task.demonstrate(4), Gradient(iterations=10, reward=SMALL, policy=SMALL)
    usual = tt.fit(task, demos, tt.TAILPlus(margin=100))
    networks = tt.fit(task, demos, tt.TAILPlus(margin=100, solver=solver))
    assert_close(networks.policy.probabilities, usual.policy.probabilities)


def test_tail_plus_moves_from_its_guess_towards_the_estimate_with_a_deep_policy():
    task = tt.make_task(tt.envs.Gridworld(3))
    demos, solver = task.demonstrate(10, noise=0.5), Gradient(100, policy=MLP)
    guess, played = (
        tt.fit(task, demos, tt.TAILPlus(margin=margin, solver=solver)).runs[0]["estimate_distance"]
        for margin in (100, 0)
    )
    assert played < 0.9 * guess


def test_mbtail_learns_with_networks():
    task = tt.make_task(tt.envs.Gridworld(3))
    algorithm = tt.MBTAIL(episodes=100, solver=Gradient(100, reward=MLP, policy=MLP))
    (run,) = tt.fit(task, task.demonstrate(20), algorithm).runs
    assert run["value_gap"] < 0.1 * run["expert_value"]


def test_the_manuals_commands_run(train, brief_cloning):
    manual = (Path(__file__).parents[2] / "docs/networks.md").read_text().replace("\\\n", " ")
    jobs = re.findall(r"python train\.py (.*)", manual)
    jobs += [
        "algo=mbtail algo.episodes=10 env=gridworld solver=gradient reward=mlp policy=mlp",
        "algo=tail_plus env=gridworld solver=gradient reward=mlp reward.hidden=[128]",
    ]
    small = "env.size=3 env.horizon=3 algo.iterations=2 algo.tolerance=0"
    runs = [train(f"{job} {small}", f"run{number}") for number, job in enumerate(jobs)]
    assert {run.result["runs"][0]["iterations"] for run in runs} == {2}
