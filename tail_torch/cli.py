"""The commands `tail-train` and `tail-evaluate`: the package's only use of Hydra."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException, HydraException, InstantiationException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tail_torch import api
from tail_torch.envs import File
from tail_torch.errors import InputError, require, require_choice, require_count, require_number
from tail_torch.experiment import Experiment
from tail_torch.io.archive import open_arrays
from tail_torch.policy import Policy
from tail_torch.process import tune_process
from tail_torch.report.summary import summarise
from tail_torch.run_folder import RESULT, read_json
from tail_torch.sweeps import register_resolvers, run_experiment, typed_overrides
from tail_torch.task import MAX_SEEDS

PARTS = "algo", "env", "solver", "reward", "policy"
KEYS = {*PARTS, "demos", "abstraction", "export", "seed", "seeds", "device", "dtype", "threads"}
KEYS |= {"checkpoint_seconds"}

register_resolvers()


def train(config: DictConfig) -> None:
    """Run one job of `train.py` or `tail-train`."""
    tune_process()
    job = HydraConfig.get()
    folder, overrides = Path(job.runtime.output_dir), typed_overrides(job)
    choices = {part: job.runtime.choices.get(part) for part in PARTS}
    try:
        if "experiment" in config:
            run_experiment(config, train)
            return
        if _is_log_alone(config, overrides):
            config.env, choices["env"] = (
                {"_target_": f"{File.__module__}.File", "path": None},
                "file",
            )
        experiment = _build(config, choices)
        plain: Any = OmegaConf.to_container(config, resolve=True)
        result = experiment.run(folder, dict(_flat(plain)) | choices, overrides=overrides)
    except (InputError, OSError, OmegaConfBaseException) as error:
        # Hydra prints this kind without a traceback, and a sweep goes on to its next job.
        raise CompactHydraException(f"Error: {error}") from None
    except KeyboardInterrupt:
        how = "repeat the command" if "num" in job.job else f"add hydra.run.dir={folder}"
        print(f"\nInterrupted. To go on, {how}", file=sys.stderr)
        raise SystemExit(130) from None
    print(f"{choices['algo']} on {choices['env']}. {summarise(result['runs'], result['notes'])}")
    print(f"Files: {folder}\nView:  tensorboard --logdir {folder}")


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    train(config)


def evaluate() -> None:
    """Evaluate a saved policy, in the task that it was learned in or in another."""
    parser = argparse.ArgumentParser(prog="tail-evaluate", description=evaluate.__doc__)
    parser.add_argument("path", type=Path, help="a run's folder, or a policy.npz")
    parser.add_argument("overrides", nargs="*", help="as for tail-train, such as env.drift=0.1")
    parser.add_argument("--json", action="store_true", help="print each seed's figures as JSON")
    parser.add_argument("--export", type=Path, metavar="CSV", help="write the policy as a table")
    arguments = parser.parse_intermixed_args()
    try:
        file = arguments.path / "policy.npz" if arguments.path.is_dir() else arguments.path
        if arguments.export:
            from tail_torch.io.export import export_policy

            export_policy(Policy.load(file), arguments.export)
            print(f"Wrote {arguments.export}")
            return
        runs = _evaluate_file(file, arguments.overrides)
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(runs, indent=1) if arguments.json else summarise(runs))


def _evaluate_file(file: Path, overrides: list[str]) -> list[dict[str, Any]]:
    with open_arrays(file) as arrays:
        is_table = "policy" in arrays
    if not any(override.startswith("env=") for override in overrides):
        result = file.with_name(RESULT)
        require(result.exists(), f"{file} has no {RESULT} beside it: say which task with env=...")
        overrides = read_json(result)["overrides"] + overrides
    with hydra.initialize_config_module("tail_torch.conf", version_base="1.3"):
        config = hydra.compose("config", overrides)
    require(not _is_log_alone(config, overrides), "a log alone cannot score a policy: set env=...")
    environment, seeds = _instantiate("env", config.env), _seeds(config)
    if not is_table:
        from tail_torch.neural import evaluate_saved

        return evaluate_saved(file, environment, seeds)
    policy = Policy.load(file)
    if not any(override.startswith(("seed=", "seeds=")) for override in overrides):
        seeds = list(policy.seeds)
    runs = api.evaluate(api.make_task(environment, seeds), policy, config.demos.noise)
    require(len(runs[0]) > 1, "the task has no rewards and no expert to score a policy by")
    return runs


def _is_log_alone(config: DictConfig, overrides: list[str]) -> bool:
    """A user's log is never read as if it came from the default environment."""
    names_env = any(override.lstrip("+").startswith(("env=", "env.")) for override in overrides)
    is_default = config.env._target_.endswith(".ResetCliff")
    return config.demos.path is not None and is_default and not names_env


def _build(config: DictConfig, choices: dict[str, str | None]) -> Experiment:
    for key in config:
        require(key in KEYS, f"{key!s} is not a setting")
    solver = config.get("solver")
    require(
        solver is None or "solver" in config.algo,
        f"algo={choices['algo']} cannot use solver={choices['solver']}: it has its own rule",
    )
    for model in ("reward", "policy"):
        require(
            config.get(model) is None or model in config.algo or model in (solver or ()),
            f"algo={choices['algo']} cannot use {model}={choices[model]}"
            + (" without solver=gradient" if solver else ""),
        )
    require_choice("dtype", config.dtype, ("float64", "float32"))
    require_choice("export", config.export, (True, False))
    require_count("threads", config.threads)
    if config.checkpoint_seconds is not None:
        require_number("checkpoint_seconds", config.checkpoint_seconds)
    torch.set_num_threads(config.threads)
    demos = _instantiate("demos", config.demos)
    if solver is not None:  # On its own first, so that an error names the right key.
        _instantiate("solver", solver)
    return Experiment(
        _instantiate("algo", config.algo),
        _instantiate("env", config.env),
        demos,
        _seeds(config),
        _device(config.device),
        getattr(torch, config.dtype),
        config.abstraction and str(config.abstraction),
        config.export,
        config.checkpoint_seconds,
    )


def _instantiate(key: str, node: DictConfig) -> Any:
    try:
        return hydra.utils.instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if not isinstance(cause, InputError):
            raise InputError(f"{key}: {cause}") from None
        raise InputError(f"{key}.{str(cause).removeprefix(f'{key}.')}") from None


def _seeds(config: DictConfig) -> list[int]:
    require_count("seed", config.seed, least=0)
    require_count("seeds", config.seeds, most=MAX_SEEDS)
    return list(range(config.seed, config.seed + config.seeds))


def _device(name: object) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if name != "cpu" else 0)]
    require(
        gpus or not str(name).startswith("cuda"), f"device={name}: PyTorch finds no CUDA device"
    )
    require_choice("device", name, ("cpu", "cuda", *gpus))
    return torch.device(str(name))


def _flat(node: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values, without the copies of a part inside the parts that use it."""
    for key, value in node.items():
        if prefix and key in PARTS:
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
