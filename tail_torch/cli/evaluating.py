"""`tail-evaluate`: score a saved policy, or export it."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from tail_torch import api
from tail_torch.cli.config import instantiate, log_alone, seeds_of
from tail_torch.cli.replay import task_overrides
from tail_torch.envs import Gym
from tail_torch.errors import InputError, require
from tail_torch.io.archive import open_arrays
from tail_torch.protocols import Policy
from tail_torch.report.summary import summarise
from tail_torch.runs.folder import RESULT


def evaluate() -> None:
    """Evaluate a saved policy, in the task that it was learned in or in another."""
    parser = argparse.ArgumentParser(prog="tail-evaluate", description=evaluate.__doc__)
    parser.add_argument("path", type=Path, help="a run's folder, or a policy.npz")
    parser.add_argument("overrides", nargs="*", help="as for tail-train, such as env.drift=0.1")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="holds your own env/*.yaml")
    parser.add_argument("--json", action="store_true", help="print each seed's figures as JSON")
    parser.add_argument("--export", type=Path, metavar="CSV", help="write the policy as a table")
    arguments = parser.parse_intermixed_args()
    try:
        file = arguments.path / "policy.npz" if arguments.path.is_dir() else arguments.path
        with open_arrays(file) as arrays:
            is_table = "policy" in arrays
        if arguments.export:
            from tail_torch.io.export import export_policy

            require(is_table, f"{file} holds no tabular policy to export")
            export_policy(Policy.load(file), arguments.export)
            print(f"Wrote {arguments.export}")
            return
        overrides = task_overrides(file.with_name(RESULT), arguments.overrides)
        config = _compose(overrides, arguments.config_dir)
        runs = _score_table(file, config, overrides) if is_table else _score_network(file, config)
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(runs, indent=1) if arguments.json else summarise(runs))


def _compose(overrides: list[str], folder: Path | None) -> DictConfig:
    search = []
    if folder is not None:
        require(folder.is_dir(), f"--config-dir {folder}: no such folder")
        address = QuotedString(f"file://{folder.resolve()}", Quote.single).with_quotes()
        search = [f"hydra.searchpath=[{address}]"]
    with hydra.initialize_config_module("tail_torch.conf", version_base="1.3"):
        config = hydra.compose("config", search + overrides)
    require(not log_alone(config, overrides), "a log alone cannot score a policy: set env=...")
    return config


def _score_table(file: Path, config: DictConfig, overrides: list[str]) -> list[dict[str, Any]]:
    policy = Policy.load(file)
    names_seeds = any(override.startswith(("seed=", "seeds=")) for override in overrides)
    seeds = seeds_of(config) if names_seeds else policy.seeds
    task = api.make_task(instantiate("env", config.env), seeds)
    runs = api.evaluate(task, policy, config.demos.noise)
    require(len(runs[0]) > 1, "the task has no rewards and no expert to score a policy by")
    return runs


def _score_network(file: Path, config: DictConfig) -> list[dict[str, Any]]:
    from tail_torch.neural import evaluate_saved

    environment = instantiate("env", config.env)
    require(isinstance(environment, Gym), f"{file} holds no tabular policy, so it needs env=gym")
    return evaluate_saved(file, environment, seeds_of(config), config.demos.noise)
