"""Whole algorithms against literal versions. test_solvers.py has the rules of their solvers."""

import numpy as np
import pytest
import reference
from problems import Random, assert_close, listed, recording
from reference import normalised
from scipy.special import logsumexp, softmax
from test_solvers import algorithm_1, fem, gtal

import tail_torch as tt


def frequencies(problem, demos, run):
    return reference.counts(problem.shape, *listed(demos, run)) / len(demos)


def halves(task, demos, run):
    parts = demos.split(task.streams("learner").child("estimator"), len(demos) // 2)
    return [listed(part, run) for part in parts]


def test_bc_copies_frequencies_and_is_uniform_elsewhere():
    task, problems = Random().build()
    demos = task.demonstrate(5, noise=0.6)
    expected = [
        normalised(frequencies(problem, demos, run)) for run, problem in enumerate(problems)
    ]
    assert_close(tt.fit(task, demos, tt.BC()).policy.probabilities, expected)


@pytest.mark.parametrize("transitions", ["known", "demos"])
@pytest.mark.parametrize(("kind", "rule"), [(tt.VAIL, algorithm_1), (tt.FEM, fem), (tt.GTAL, gtal)])
def test_frequency_matchers(kind, rule, transitions):
    task, problems = Random(horizon=4).build()
    demos = task.demonstrate(5)
    policy = tt.fit(task, demos, kind(iterations=6, transitions=transitions)).policy.probabilities
    for run, problem in enumerate(problems):
        if transitions == "demos":
            problem = reference.fitted(problem.shape, *listed(demos, run))
        expected = rule(problem, frequencies(problem, demos, run), 6)
        assert_close(problem.occupancy(policy[run]), problem.occupancy(expected))


def test_tail_is_algorithm_1_on_the_transition_aware_estimate():
    task, problems = Random().build()
    demos = task.demonstrate(7)
    policy = tt.fit(task, demos, tt.TAIL(iterations=6)).policy.probabilities
    for run, problem in enumerate(problems):
        target = reference.transition_aware_estimate(problem, *halves(task, demos, run))
        assert_close(policy[run], algorithm_1(problem, target, 6))


def test_mbtail_plays_in_the_explored_model_on_the_sampled_estimate():
    task, problems = Random().build()
    demos = task.demonstrate(5)
    task, played = recording(task)
    policy = tt.fit(task, demos, tt.MBTAIL(episodes=20, iterations=6)).policy.probabilities
    for run, problem in enumerate(problems):
        first, second = halves(task, demos, run)
        seen = reference.counts(problem.shape, *first)
        assert_close(played[0][0][run], normalised(seen))
        cloned, *explored = (listed(episodes, run) for _, episodes in played)
        target = np.zeros(problem.shape)
        for episodes, wanted in (cloned, True), (second, False):
            for states, actions in zip(*episodes, strict=True):
                inside = np.cumprod(seen[range(3), states[:-1]].any(-1))
                target[range(3), states[:-1], actions] += (inside == wanted) / len(episodes[0])
        model = reference.fitted(problem.shape, *map(np.concatenate, zip(*explored, strict=True)))
        assert_close(policy[run], algorithm_1(model, target, 6))


def test_mimic_md_is_optimal_among_policies_that_copy_the_first_half(storage):
    task, problems = Random().build(range(6))
    demos = task.demonstrate(5)
    fit = tt.fit(task, demos, tt.MimicMD())
    for run, problem in enumerate(problems):
        first, second = halves(task, demos, run)
        target = reference.transition_aware_estimate(problem, first, second)
        shown, policy = reference.counts(problem.shape, *first) > 0, fit.policy.probabilities[run]
        assert_close(policy[shown], 1)
        distance = np.abs(problem.occupancy(policy) - target).sum()
        assert_close(distance, problem.least_distance(target, least_share=shown), atol=1e-8)


@pytest.mark.parametrize("per_step", [False, True])
def test_oal_and_its_mixture_gap(per_step):
    task, (_, problem) = Random(actions=3, per_step=per_step).build([0, 1])
    demos, rounds = task.demonstrate(5), 15
    task, played = recording(task)
    fit = tt.fit(task, demos, tt.OAL(episodes=rounds))

    policy, reward, total = problem.uniform, np.zeros(problem.shape), 0
    states, actions, values = [], [], []
    for used, episode in played:
        assert_close(used[1], policy)
        values.append(problem.value(policy))
        states, actions = states + listed(episode, 1)[0], actions + listed(episode, 1)[1]
        seen = problem.shape, states, actions, not per_step
        model, visits = reference.fitted(*seen), reference.transition_counts(*seen).sum(-1)
        bonus = np.sqrt(np.log(3 * 4 * 3 / 0.1) / np.maximum(visits, 1))
        q = model.action_values(reward + bonus, lambda h, q, pi=policy: (pi[h] * q).sum(-1))
        reached = model.occupancy(policy)
        total += reached
        policy = normalised(policy * np.exp(np.sqrt(2 * np.log(3) / (3**2 * rounds)) * q))
        gradient = frequencies(problem, demos, 1) - reached
        reward = np.clip(reward + np.sqrt(4 * 3 / (2 * rounds)) * gradient, 0, 1)
    assert len(played) == fit.runs[1]["episodes"] == rounds
    assert_close(fit.policy.probabilities[1], normalised(total))
    assert_close(fit.runs[1]["mixture_gap"], problem.value(problem.expert) - np.mean(values))


def test_mce_irl_is_adam_on_soft_value_iteration():
    task, (_, problem) = Random(per_step=True).build([0, 1])
    demos = task.demonstrate(5)
    fit = tt.fit(task, demos, tt.MCEIRL(iterations=8, step_size=0.2))

    def soft_policy(reward):
        q = problem.action_values([reward] * 3, lambda h, q: logsumexp(q, -1))
        return softmax(q, -1)

    reward, mean, square = np.zeros((4, 2)), 0, 0
    for t in range(1, 9):
        gradient = (frequencies(problem, demos, 1) - problem.occupancy(soft_policy(reward))).sum(0)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        reward += 0.2 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    assert_close(fit.policy.probabilities[1], soft_policy(reward), atol=1e-8)


@pytest.mark.parametrize(
    ("algorithm", "published"),
    [(tt.BC(), 8.13), (tt.FEM(iterations=100, transitions="demos"), 4.54)],
    ids=["bc", "fem"],
)
def test_gaps_on_the_cliff_agree_with_the_uai_paper(algorithm, published):
    task = tt.make_task(tt.envs.ResetCliff(), range(10))
    gaps = [run["value_gap"] for run in tt.fit(task, task.demonstrate(100), algorithm).runs]
    assert np.mean(gaps) == pytest.approx(published, abs=0.8)
