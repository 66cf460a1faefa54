"""A reward over the columns, for which the expert's decisions are those of a soft-optimal planner.

This is the project's game with w in a class of functions, and with a bonus for entropy. It pays
because a simple reward can explain a complicated policy.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tail_torch.columns.decisions import Decisions
from tail_torch.columns.evidence import Logit, Prior
from tail_torch.columns.reward_terms import reward_terms
from tail_torch.functional import action_values
from tail_torch.tabular.dynamics import DENSE_SHARE, SparseTransitions, Transitions

ROUNDS, DESCENT_STEPS = 7, 8
MOST_DECISIONS = 4000
MOST_TERMS = 400
MOST_WORK = 6e9
"""Terms × steps × transitions, which one round costs."""


@dataclass(frozen=True)
class Recovered:
    reward: Tensor
    """[S, A], in nats."""
    values: Tensor
    """[H, S, A] its soft-optimal Q."""
    held_out: np.ndarray
    """[n, A] the chances for `Decisions.held_out`, each from a reward fitted without its fold."""


def recover_reward(
    transitions: Transitions,
    features: np.ndarray,
    decisions: Decisions,
    cells: np.ndarray,
    slip: float,
    stream: np.random.Generator,
) -> Recovered | None:
    """For one seed, or None if the task is too large. `cells` [N, 2] has the steps and states.

    Each round linearises Q in the weights. That Laplace approximation gives each group of terms
    its scale, and the curvature with which a few steps of L-BFGS then go a long way.
    """
    transitions = _completed(transitions)
    space, matrices = transitions.space, _matrices(transitions)
    entries = matrices[0].values().numel() if matrices[0].is_sparse_csr else matrices[0].numel() / 3
    work = space.horizon * (entries + 10 * space.states * space.actions)
    groups = reward_terms(features, matrices[0], min(MOST_TERMS, int(MOST_WORK / work)))
    if not groups:
        return None
    terms = torch.cat(groups, -1)
    terms[:, space.own_states :] = 0
    sample = decisions.with_column(np.arange(len(decisions))).sample(MOST_DECISIONS, stream)
    steps, states = torch.from_numpy(cells[sample.values[:, -1].astype(int)]).to(space.device).T
    actions, counts = (
        torch.from_numpy(a).to(space.device) for a in (sample.actions, sample.weights)
    )

    def reward(weights: Tensor) -> Tensor:
        return (terms @ weights.float()).T

    def plan(weights: Tensor) -> Tensor:
        return action_values(reward(weights)[None, None], transitions, temperature=1)[0]

    def linearised(weights: Tensor) -> Logit:
        values = plan(weights)
        slopes = _slopes(terms, matrices, values.mT.softmax(1).float(), steps, states).double()
        return Logit(slopes, values[steps, states] - slopes @ weights, actions, counts, slip)

    def loss(weights: Tensor) -> Tensor:
        return model.loss(plan(weights)[steps, states].double()) + prior.penalty(weights)

    prior = Prior.of([group.shape[-1] for group in groups], terms.device)
    weights = torch.zeros_like(prior.precision)
    for done in range(ROUNDS):
        model = linearised(weights)
        nearby, curvature = model.most_probable(prior, weights, steps=4)
        for _ in range(2 if done else 0):
            prior = prior.updated(nearby, curvature)
            nearby, curvature = model.most_probable(prior, nearby, steps=3)
        weights = _descend(loss, weights, nearby, curvature)

    model, held = linearised(weights), decisions.held_out
    held_cells, chances = cells[decisions.folds >= 0], np.empty((len(held), space.actions))
    for fold in np.unique(held.folds):
        training = model[torch.from_numpy(sample.folds != fold).to(space.device)]
        values = plan(training.most_probable(prior, weights)[0])
        own = torch.from_numpy(held_cells[held.folds == fold]).to(space.device)
        chances[held.folds == fold] = values[*own.T].softmax(-1).numpy(force=True)
    return Recovered(reward(weights), plan(weights), chances)


def _descend(
    loss: Callable[[Tensor], Tensor], weights: Tensor, nearby: Tensor, curvature: Tensor
) -> Tensor:
    """L-BFGS on the exact loss, by autograd, in coordinates that undo the `curvature`."""
    from scipy.optimize import minimize

    points = (weights.lerp(nearby, share) for share in (0, 0.5, 1))
    start = min(points, key=lambda point: float(loss(point)))
    whitening = torch.linalg.inv(torch.linalg.cholesky(curvature)).T

    @torch.enable_grad()
    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        move = start.new_tensor(point).requires_grad_()
        value = loss(start + whitening @ move)
        return value.item(), torch.autograd.grad(value, move)[0].numpy(force=True)

    limits = {"maxfun": DESCENT_STEPS, "maxls": 6, "ftol": 1e-4}
    best = minimize(
        with_gradient, np.zeros(len(start)), method="L-BFGS-B", jac=True, options=limits
    )
    return start + whitening @ start.new_tensor(best.x)


def _slopes(
    terms: Tensor, matrices: list[Tensor], policy: Tensor, steps: Tensor, states: Tensor
) -> Tensor:
    """∂Q/∂w [N, A, P] at N cells: each term's action values under `policy` [H, A, S].

    `action_values` would give all cells, and P whole tables do not fit the cache, or the memory.
    """
    slopes = terms.new_empty(len(steps), len(terms), terms.shape[-1])
    later = torch.zeros_like(terms[0])
    for step in reversed(range(len(policy))):
        values = terms.flatten(0, 1).addmm(matrices[step % len(matrices)], later).view_as(terms)
        slopes[steps == step] = values[:, states[steps == step]].transpose(0, 1)
        later = values.mul_(policy[step, ..., None]).sum(0)
    return slopes


def _completed(transitions: Transitions) -> Transitions:
    """In a learned model an untried action leads nowhere. Here it stays where it is."""
    space, steps = transitions.space, []
    pairs = torch.arange(space.actions * space.states, device=space.device)
    for step in range(transitions.steps):
        rows, successors, chances = transitions.entries(step)
        untried = pairs[chances.new_zeros(len(pairs)).index_add_(0, rows, chances) == 0]
        places = torch.cat([rows, untried]) + step * len(pairs)
        chances = torch.cat([chances, chances.new_ones(len(untried))])
        steps.append((places, torch.cat([successors, untried % space.states]), chances))
    places, successors, chances = (torch.cat(part) for part in zip(*steps, strict=True))
    order = (places * space.states + successors).argsort()
    return SparseTransitions(space, len(steps), places[order], successors[order], chances[order])


def _matrices(transitions: Transitions) -> list[Tensor]:
    """[A·S, S] for each step that has its own."""
    space, matrices = transitions.space, []
    for step in range(transitions.steps):
        rows, successors, chances = transitions.entries(step)
        size = space.actions * space.states, space.states
        places = torch.stack([rows, successors])
        matrix = torch.sparse_coo_tensor(places, chances.float(), size, check_invariants=False)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
            dense = len(rows) >= DENSE_SHARE * matrix.numel()
            matrices.append(matrix.to_dense() if dense else matrix.to_sparse_csr())
    return matrices
