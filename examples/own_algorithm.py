"""TAIL's Algorithm 1 in your own PyTorch, from the public operators and optimizers."""

import torch
from torch import Tensor, nn

from tail_torch.functional import action_values, objective, occupancy
from tail_torch.optim import BoxGradient


def imitate(target: Tensor, transitions: Tensor, initial: Tensor, rounds: int = 200) -> Tensor:
    """The policy [H, S, A] whose occupancy is nearest `target`."""
    reward = nn.Parameter(torch.zeros_like(target))
    optimizer = BoxGradient([reward], (2 * target.numel()) ** 0.5, maximize=True, adaptive=True)
    visits = torch.zeros_like(target)
    for _ in range(rounds):
        with torch.no_grad():
            best = action_values(reward, transitions).argmax(-1)
            response = nn.functional.one_hot(best, target.shape[-1])
            reached = occupancy(response, transitions, initial)
        visits += reached
        optimizer.zero_grad()
        objective(reward, target, reached).backward()
        optimizer.step()
    visits += visits.sum(-1, keepdim=True) == 0  # Uniform where the policy never goes.
    return visits / visits.sum(-1, keepdim=True)


if __name__ == "__main__":
    torch.manual_seed(0)
    horizon, states, actions = 8, 6, 3
    transitions = (3 * torch.randn(states, actions, states)).softmax(-1)
    initial = torch.full((states,), 1 / states)
    expert = torch.eye(actions)[torch.randint(actions, (horizon, states))]
    target = occupancy(expert, transitions, initial)

    uniform = torch.full_like(expert, 1 / actions)
    for name, policy in ("random", uniform), ("learned", imitate(target, transitions, initial)):
        distance = (target - occupancy(policy, transitions, initial)).abs().sum()
        print(f"distance of the {name} policy: {distance:.3f}")
