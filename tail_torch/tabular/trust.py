"""How much of a policy's life lies where nothing was demonstrated, and what to say about it."""

import torch
from torch import Tensor

from tail_torch.numerics import total
from tail_torch.result import Scores
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.space import over_actions
from tail_torch.trajectories import Trajectories

MANY_STEPS, MANY_STARTS = 0.1, 0.25
"""The unseen shares from which a note is due."""
GOOD_GUESSES = 0.2
"""Guesses are good if the held-out disagreement is below this part of the unseen share."""
SMALL_GAP = 0.05
"""A policy within this part of the expert's value needs no note, wherever it goes."""
UNSEEN = "unseen_cell_share", "unseen_state_share", "unseen_start_share"


def decisions(demos: Trajectories) -> Tensor:
    """[B, m, H] the steps that were demonstrated, without those that pad an ended episode."""
    if demos.lengths is None:
        return demos.decided
    steps = torch.arange(demos.space.horizon, device=demos.space.device)
    return demos.decided & (steps < demos.lengths[..., None])


def amounts(demos: Trajectories) -> Scores:
    steps = torch.stack([own.count_nonzero() for own in decisions(demos)])  # A sum would copy all.
    return {"demonstrations": torch.full_like(steps, len(demos)), "demonstrated_steps": steps}


def unseen_shares(
    reached: Tensor, cells: Tensor, states: Tensor, own_states: int, dynamics: Dynamics | None
) -> Scores:
    """The shares of an occupancy, before episodes end, outside the demonstrated cells and states.

    `cells` and `states` are [B, H or 1, S, 1] booleans. Without an absorbing state, an episode ends
    in a state that no action leaves, so that one counts only on arrival.
    """
    mass = over_actions(reached)
    mass[:, :, own_states:] = 0
    if dynamics is not None and not dynamics.space.absorbing:
        mass[:, 1:] -= mass[:, :-1] * _sinks(dynamics)
    steps, starts = total(mass.clamp_min_(0)), mass[:, :1]
    shares = (
        total(mass * ~cells) / steps,
        total(mass * ~states) / steps,
        total(starts * ~states[:, :1]) / total(starts),
    )
    return dict(zip(UNSEEN, shares, strict=True))


def left_out_shares(demos: Trajectories) -> Scores:
    """The same shares for the expert's next episode: the Good–Turing estimate."""
    taken, (new_cell, new_state) = decisions(demos), new_steps(demos)
    shares = (
        new_cell.sum((1, 2)).double() / taken.sum((1, 2)),
        new_state.sum((1, 2)).double() / taken.sum((1, 2)),
        new_state[..., 0].sum(1).double() / taken[..., 0].sum(1),
    )
    return dict(zip(UNSEEN, shares, strict=True))


def new_steps(demos: Trajectories, parts: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """[B, m, H] the decisions whose cell, and those whose state, no other episode shows.

    With `parts` [B, m], which numbers each episode's part: those that no other part shows.
    """
    taken, space = decisions(demos), demos.space
    numbers = torch.arange(max(len(demos), space.horizon), device=space.device)
    owners = (numbers[: len(demos)] if parts is None else parts).int()[..., None]
    owners = owners.expand_as(taken).flatten(1)

    def exclusive(places: Tensor, count: int) -> Tensor:
        places = places.masked_fill_(~taken, count).flatten(1)  # A spare place for the padding.
        first, last = (
            owners.new_zeros(space.batch, count + 1).scatter_reduce_(
                1, places, owners, end, include_self=False
            )
            for end in ("amin", "amax")
        )
        return (first == last).gather(1, places).view_as(taken) & taken

    states, offsets = demos.states[..., :-1], numbers[: space.horizon] * space.states
    new_cells = exclusive(states + offsets, space.horizon * space.states)
    return new_cells, exclusive(states.to(torch.int64, copy=True), space.states)


def trust_notes(scores: Scores, policy: Tensor, cells: Tensor, states: Tensor) -> list[str]:
    """What to tell a user whose policy will often be guessing, judged by the seeds' means."""
    mean = {name: float(values.double().nanmean()) for name, values in scores.items()}
    if "value_gap" in mean and mean["value_gap"] <= SMALL_GAP * abs(mean["expert_value"]) + 1e-6:
        return []
    cell_share, state_share, start_share = (mean[name] for name in UNSEEN)
    note = guessing_note(state_share, start_share, mean.get("held_out_agreement"))
    notes = [note] if note else []
    other_steps = cell_share - state_share
    if other_steps >= 2 * MANY_STEPS and _is_uniform(policy, states & ~cells):
        notes.append(
            f"About {other_steps:.0%} of the steps are in states that were demonstrated only at "
            "other steps, and this algorithm acts at random there. Use algo=tail_plus, which "
            "shares what it saw between steps, or add demonstrations."
        )
    return notes


def guessing_note(state_share: float, start_share: float, agreement: float | None) -> str | None:
    many = state_share >= MANY_STEPS or start_share >= MANY_STARTS
    if not many or (agreement is not None and 1 - agreement < GOOD_GUESSES * state_share):
        return None
    return (
        f"The policy will often be guessing: about {state_share:.0%} of the steps and "
        f"{start_share:.0%} of the starts of new episodes are in states that no demonstration "
        "showed. Before you rely on it, add demonstrations, above all from other starts, or tell "
        "it which states are alike: describe them by columns (demos.columns.state) or group them "
        "(abstraction)."
    )


def _is_uniform(policy: Tensor, cells: Tensor) -> bool:
    """Whether the policy has no preference in nearly all of these cells."""
    rows = policy[cells[..., 0]]
    return rows.shape[1] > 1 and bool((rows == rows[:, :1]).all(1).double().mean() > 0.9)


def _sinks(dynamics: Dynamics) -> Tensor:
    """[B, 1, S, 1] the states that no action leaves: every bit of their number stays as it is."""
    space, transitions = dynamics.space, dynamics.transitions
    numbers = torch.arange(space.states, device=space.device).expand(space.batch, -1)[..., None]
    stays = torch.ones_like(numbers, dtype=torch.bool)[:, None]
    for place in range((space.states - 1).bit_length()):
        bits, expected = (numbers >> place & 1).to(space.dtype), space.zeros(transitions.steps)
        for step, vector in enumerate(transitions.vectors(expected)):
            transitions.add_expectation(step, vector, bits.contiguous())
        stays &= expected.sub_(bits[:, None]).abs_().amax((1, 3), True) < 1e-6
        if not stays.any():
            break
    return stays
