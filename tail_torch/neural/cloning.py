"""Behavioural cloning with a network."""

import numpy as np
import torch

from tail_torch.monitor import Monitor
from tail_torch.neural.policy import Policy
from tail_torch.neural.training import Adam, Stream
from tail_torch.neural.transitions import Transitions

BATCH = 128


def clone(
    policy: Policy,
    demos: Transitions,
    updates: int,
    rate: float,
    stream: np.random.Generator,
    monitor: Monitor,
) -> Policy:
    """Fit `policy` in place: by cross-entropy, or for continuous actions by squared error."""
    observations = policy.standardise(demos.observations)
    actions = observations.new_tensor(demos.actions)
    optimizer = Adam(policy, rate)
    # The step size depends on `updates`, so a longer run must not go on from a shorter one.
    name = f"cloning-{updates}"
    for update in monitor.loop(
        name, updates, policy=policy, optimizer=optimizer, stream=Stream(stream)
    ):
        rows = torch.from_numpy(stream.integers(demos.size, size=BATCH))
        loss = policy.actions.cloning_loss(policy.network(observations[rows]), actions[rows])
        optimizer.anneal(update / updates)
        optimizer.descend(loss)
        if monitor.due(update + 1, updates):
            monitor.scalars(update + 1, {"cloning_loss": loss.item()})
    return policy
