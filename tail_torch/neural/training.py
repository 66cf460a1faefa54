"""What every neural training loop hands from one pass to the next."""

import math
from typing import Any

import numpy as np
from torch import Tensor, nn

from tail_torch.errors import require
from tail_torch.optim import lean


class Adam(lean.Adam):
    """Fused Adam for one module, with a step size that falls to 0 over the run's second half."""

    def __init__(self, module: nn.Module, rate: float):
        self.trained = [part for part in module.parameters() if part.requires_grad]
        require(self.trained, f"a network has no parameters to learn: {module}")
        super().__init__(self.trained, rate, fused=True)

    def anneal(self, progress: float) -> None:
        self.param_groups[0]["lr"] = self.defaults["lr"] * min(1, 2 * (1 - progress))

    def descend(self, loss: Tensor) -> None:
        """One step on this module alone, whichever others `loss` depends on."""
        require(math.isfinite(loss.item()), "learning diverged: lower algo.rate")
        self.zero_grad()
        loss.backward(inputs=self.trained)
        self.step()


class Stream:
    """Lets a monitor save and restore a generator."""

    def __init__(self, generator: np.random.Generator):
        self._bits = generator.bit_generator

    def state_dict(self) -> dict[str, Any]:
        return dict(self._bits.state)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._bits.state = state
