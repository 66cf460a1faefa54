"""Optimizers that do not import torch's compiler."""

from inspect import unwrap

import torch
from torch.optim import Optimizer


class LeanOptimizer(Optimizer):
    """torch wraps these methods to hide them from its compiler, and the wrapper imports the
    compiler. That takes 1.1 s, nearly as long as importing torch and a third of a short run."""

    add_param_group = unwrap(Optimizer.add_param_group)
    zero_grad = unwrap(Optimizer.zero_grad)
    state_dict = unwrap(Optimizer.state_dict)
    load_state_dict = unwrap(Optimizer.load_state_dict)


class Adam(LeanOptimizer, torch.optim.Adam):
    step = torch.no_grad()(unwrap(torch.optim.Adam.step))
