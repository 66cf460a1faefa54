"""The commands `tail-train` and `tail-evaluate`. Only they and `sweeps` use Hydra."""

from tail_torch.cli.config import PARTS
from tail_torch.cli.evaluating import evaluate
from tail_torch.cli.training import main, prepare_command, train
from tail_torch.runs.sweeps import register_resolvers

register_resolvers()

__all__ = ["PARTS", "evaluate", "main", "prepare_command", "train"]
