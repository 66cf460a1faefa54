"""Imitation without a table: Gymnasium tasks whose observations are rows of numbers."""

from tail_torch.io.demonstrations import read_episodes
from tail_torch.neural.baselines import AIRL, DAC, GAIL, OPTAIL, SQIL
from tail_torch.neural.discriminators import Blind
from tail_torch.neural.evaluation import mean_return, record
from tail_torch.neural.experts import EXPERTS
from tail_torch.neural.learners import NeuralAIL, NeuralBC, NeuralMBTAIL, NeuralTAIL
from tail_torch.neural.policy import NetworkPolicy, load_policy
from tail_torch.neural.rewards import load_reward

__all__ = [
    "AIRL",
    "DAC",
    "EXPERTS",
    "GAIL",
    "OPTAIL",
    "SQIL",
    "Blind",
    "NetworkPolicy",
    "NeuralAIL",
    "NeuralBC",
    "NeuralMBTAIL",
    "NeuralTAIL",
    "load_policy",
    "load_reward",
    "mean_return",
    "read_episodes",
    "record",
]
