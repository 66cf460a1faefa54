"""Imitation without a table: Gymnasium tasks with Box observations."""

from tail_torch.io.demonstrations import read_episodes
from tail_torch.neural.demonstrations import record
from tail_torch.neural.discriminator import Blind
from tail_torch.neural.evaluation import mean_return
from tail_torch.neural.experts import EXPERTS
from tail_torch.neural.learners import NeuralAIL, NeuralBC, NeuralTAIL
from tail_torch.neural.policy import Policy, load_policy
from tail_torch.neural.run import evaluate_saved

__all__ = [
    "EXPERTS",
    "Blind",
    "NeuralAIL",
    "NeuralBC",
    "NeuralTAIL",
    "Policy",
    "evaluate_saved",
    "load_policy",
    "mean_return",
    "read_episodes",
    "record",
]
