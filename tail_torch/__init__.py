"""Adversarial imitation learning: TAIL, MB-TAIL, their baselines and their successors."""

from tail_torch import envs, estimators, solvers
from tail_torch.algorithms import (
    BC,
    FEM,
    GTAL,
    MBTAIL,
    MCEIRL,
    OAL,
    TAIL,
    VAIL,
    MBTAILPlus,
    MimicMD,
    TAILPlus,
)
from tail_torch.api import Fit, evaluate, fit, load_demos, load_log, make_task
from tail_torch.errors import InputError
from tail_torch.mdp import MDP, sparse_transitions
from tail_torch.policy import Policy
from tail_torch.task import Task

__all__ = [
    "BC",
    "FEM",
    "GTAL",
    "MBTAIL",
    "MCEIRL",
    "MDP",
    "OAL",
    "TAIL",
    "VAIL",
    "Fit",
    "InputError",
    "MBTAILPlus",
    "MimicMD",
    "Policy",
    "TAILPlus",
    "Task",
    "envs",
    "estimators",
    "evaluate",
    "fit",
    "load_demos",
    "load_log",
    "make_task",
    "solvers",
    "sparse_transitions",
]
