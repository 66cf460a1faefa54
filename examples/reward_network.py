"""Fit a reward network through soft planning, so that its policy goes where the expert goes."""

import torch
from torch import Tensor, nn

from tail_torch.functional import action_values, occupancy

HORIZON, STATES, TEMPERATURE = 12, 11, 0.5

# A corridor: action 0 steps left, action 1 stays and action 2 steps right.
rooms = torch.arange(STATES)
transitions = torch.eye(STATES)[(rooms[:, None] + torch.tensor([-1, 0, 1])).clamp(0, STATES - 1)]
initial = torch.full((STATES,), 1 / STATES)
position = torch.linspace(-1, 1, STATES)[:, None]


def log_policy(reward: Tensor) -> Tensor:
    """Of the soft-optimal policy for a reward [S, 1], which all steps and actions share."""
    q = action_values(reward.expand(HORIZON, STATES, 3), transitions, temperature=TEMPERATURE)
    return (q / TEMPERATURE).log_softmax(-1)


hidden_reward = -4 * (position - 0.4).abs()
expert = occupancy(log_policy(hidden_reward).exp(), transitions, initial)

torch.manual_seed(0)
network = nn.Sequential(nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, 1))
optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
for _ in range(150):
    optimizer.zero_grad()
    loss = -(
        expert * log_policy(network(position))
    ).sum()  # The likelihood of the expert's actions.
    loss.backward()
    optimizer.step()

learned = network(position).detach()
reached = occupancy(log_policy(learned).exp(), transitions, initial)
print("the expert's favourite room:", int(hidden_reward.argmax()))
print("the network's favourite room:", int(learned.argmax()))
print(f"distance between their occupancies: {(reached - expert).abs().sum():.3f}")
