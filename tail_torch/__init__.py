"""Adversarial imitation learning: TAIL, MB-TAIL, their baselines and their successors."""

from tail_torch import envs, estimators, functional, optim, solvers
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
from tail_torch.api import evaluate, fit, load_demos, load_log, make_task
from tail_torch.errors import InputError
from tail_torch.protocols import Learner, Policy, Task
from tail_torch.result import Fit
from tail_torch.tabular.mdp import MDP, sparse_transitions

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
    "Learner",
    "MBTAILPlus",
    "MimicMD",
    "Policy",
    "TAILPlus",
    "Task",
    "envs",
    "estimators",
    "evaluate",
    "fit",
    "functional",
    "load_demos",
    "load_log",
    "make_task",
    "optim",
    "solvers",
    "sparse_transitions",
]
