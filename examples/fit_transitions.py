"""Fit a machine's chances of wear and of repair to an observed occupancy, by gradient."""

import torch
from torch import Tensor, nn

import tail_torch as tt
from tail_torch.functional import occupancy

HORIZON, STATES = 20, 4
RUN, FIX = 0, 1


def transitions(wear: Tensor, repair: Tensor) -> Tensor:
    """Running may wear the machine by one level, and fixing may make it new."""
    level = torch.arange(STATES)[:, None]
    worse, new = (level + 1).clamp_max(STATES - 1), torch.zeros_like(level)
    action = torch.tensor([RUN, RUN, FIX, FIX])
    successor = torch.cat([worse, level, new, level], dim=1)
    probability = torch.stack([wear, 1 - wear, repair, 1 - repair])
    return tt.sparse_transitions((level, action, successor), probability, (STATES, 2, STATES))


policy = torch.eye(2)[[RUN, RUN, RUN, FIX]].expand(HORIZON, STATES, 2)
initial = torch.eye(STATES)[0]
observed = occupancy(policy, transitions(*torch.tensor([0.3, 0.8])), initial)

logits = nn.Parameter(torch.zeros(2))
optimizer = torch.optim.LBFGS([logits], max_iter=50, line_search_fn="strong_wolfe")


def loss() -> Tensor:
    optimizer.zero_grad()
    error = (occupancy(policy, transitions(*logits.sigmoid()), initial) - observed).square().sum()
    error.backward()
    return error


optimizer.step(loss)
wear, repair = logits.sigmoid().tolist()
print(f"chance of wear: {wear:.3f}")
print(f"chance of repair: {repair:.3f}")
