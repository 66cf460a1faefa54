"""The learners of tabular tasks."""

from tail_torch.algorithms.bc import BC
from tail_torch.algorithms.matching import FEM, GTAL, MBTAIL, TAIL, VAIL, MimicMD
from tail_torch.algorithms.mce_irl import MCEIRL
from tail_torch.algorithms.oal import OAL
from tail_torch.algorithms.plus.learners import MBTAILPlus, TAILPlus

__all__ = [
    "BC",
    "FEM",
    "GTAL",
    "MBTAIL",
    "MCEIRL",
    "OAL",
    "TAIL",
    "VAIL",
    "MBTAILPlus",
    "MimicMD",
    "TAILPlus",
]
