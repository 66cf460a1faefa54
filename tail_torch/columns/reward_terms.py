"""The terms of a reward over the columns: r(s,a) = Σ_p w_p φ_p(s,a)."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from tail_torch.columns.bases import smooth_basis
from tail_torch.columns.evidence import contrasts

BENDS = 8
LEADING = 3
"""How many of a column's functions enter a product with another's."""
MINOR = 0.3
"""The scale of all terms but each column's own curve, and each action's own cost."""
LINE = 0.6


def reward_terms(features: np.ndarray, onward: Tensor, most: int) -> list[Tensor]:
    """Groups of terms, each [A, S, K]: as many kinds, simplest first, as give `most` terms.

    `features` is [S, D], and `onward` the transitions [A·S, S], in which rows sum to 1.
    """
    states, actions = onward.shape[1], onward.shape[0] // onward.shape[1]
    curves = [
        LINE * torch.from_numpy(smooth_basis(column, BENDS)(column)).to(onward.device)
        for column in features.T
    ]
    ways = contrasts(actions).to(onward.device, torch.float32)

    def of_state(terms: Tensor) -> Tensor:
        return terms.expand(actions, -1, -1)

    def by_action(terms: Tensor) -> Tensor:
        return (ways[:, None, :, None] * terms[:, None]).flatten(2)

    # What is bought, sold or used up is how far an action moves a column.
    moves = [(onward @ own[:, :1]).view(actions, states, 1) - own[:, :1] for own in curves]
    moves = [move / move.square().mean().sqrt() for move in moves if move.std(0).max() > 1e-4]
    lines, leading = [own[:, :1] for own in curves], [own[:, :LEADING] for own in curves]
    kinds = (
        [by_action(ways.new_ones(states, 1)), *map(of_state, lines)],
        (of_state(own[:, 1:]) for own in curves),
        (MINOR * by_action(line) for line in lines),
        (MINOR * move for move in moves),
        (MINOR * by_action(own[:, 1 : 1 + LEADING]) for own in curves),
        (
            MINOR * of_state((first[:, :, None] * second[:, None]).flatten(1))
            for first, second in combinations(leading, 2)
        ),
        (MINOR * move * price for move in moves for price in leading),
    )
    groups: list[Tensor] = []
    for kind in kinds:
        kept = len(groups)
        for group in kind:
            groups += [group] if group.shape[-1] else []
            if sum(each.shape[-1] for each in groups) > most:
                return groups[:kept]
    return groups
