"""The one loader of policy files, whichever kind of learner wrote them."""

from pathlib import Path
from typing import Any

from tail_torch.errors import InputError
from tail_torch.io.archive import load_state, open_arrays
from tail_torch.models.networks import NetworkFactory
from tail_torch.protocols import Policy


def policy_file(path: Path | str) -> Path:
    """`path`, or the policy in the run's folder that it names."""
    return Path(path) / "policy.npz" if Path(path).is_dir() else Path(path)


def read_policy(path: Path | str, network: NetworkFactory | None = None) -> Policy:
    path = policy_file(path)
    with open_arrays(path) as arrays:
        if "policy" in arrays:
            from tail_torch.tabular.policy import TabularPolicy

            return TabularPolicy.restore(arrays, path)
        state = load_state(path) if "tree" in arrays else {}
    if "column_policies" in state:
        from tail_torch.columns.policy import ColumnPolicy

        return ColumnPolicy.restore(state, path)
    if "standardise.shift" in _checkpointed_policy(state):
        from tail_torch.neural.format_1 import policy_of_checkpoint

        state = policy_of_checkpoint(state, path)
    if "neural_policies" in state:
        from tail_torch.neural.policy import NetworkPolicy

        return NetworkPolicy.restore(state, path, network)
    raise InputError(f"{path} holds no policy")


def _checkpointed_policy(state: dict[str, Any]) -> dict[str, Any]:
    """The names and weights of a network that a checkpoint calls its policy."""
    policy = state.get("parts", {}).get("policy")
    return policy if isinstance(policy, dict) else {}
