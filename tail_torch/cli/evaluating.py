"""`tail-evaluate`: score a saved policy, film it, or export it."""

import argparse
import json
import sys
from pathlib import Path

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tail_torch import api
from tail_torch.cli.config import build_inputs, instantiate, log_alone, typed_keys
from tail_torch.cli.replay import task_overrides
from tail_torch.envs import Gym
from tail_torch.errors import InputError, require
from tail_torch.io.policies import policy_file
from tail_torch.models.networks import NetworkFactory
from tail_torch.protocols import Policy
from tail_torch.report.summary import summarise
from tail_torch.runs.console import outlive_closed_pipes, say
from tail_torch.runs.folder import RESULT
from tail_torch.tabular.policy import TabularPolicy

EXPORT_HEADER = b"seed,step,state,action,probability"


def evaluate() -> None:
    """Evaluate a saved policy, in the task that it was learned in or in another."""
    outlive_closed_pipes()
    parser = argparse.ArgumentParser(prog="tail-evaluate", description=evaluate.__doc__)
    parser.add_argument("path", type=Path, help="a run's folder, or a policy.npz")
    parser.add_argument("overrides", nargs="*", help="as for tail-train, such as env.drift=0.1")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="holds your own env/*.yaml")
    parser.add_argument("--json", action="store_true", help="print each seed's figures as JSON")
    parser.add_argument("--export", type=Path, metavar="CSV", help="write the policy as a table")
    parser.add_argument("--video", type=Path, metavar="GIF", help="film a Gymnasium episode")
    arguments = parser.parse_intermixed_args()
    try:
        file, typed = policy_file(arguments.path), arguments.overrides
        about_network = [item for item in typed if item.lstrip("+~").startswith("policy")]
        policy = Policy.load(file, _network(about_network))
        if arguments.export:
            _export(policy, arguments.export)
        if arguments.video or not arguments.export:
            typed = [item for item in typed if item not in about_network]
            _play(policy, task_overrides(file.with_name(RESULT), typed), arguments)
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {error}")


def _play(policy: Policy, overrides: list[str], arguments: argparse.Namespace) -> None:
    config, video = _compose(overrides, arguments.config_dir), arguments.video
    inputs = build_inputs(
        config, None if typed_keys(overrides) & {"seed", "seeds"} else policy.seeds
    )
    if video:
        require(isinstance(inputs.environment, Gym), "--video needs a Gymnasium task: set env=gym")
        require(video.suffix.lower() == ".gif", f"{video}: the video's name must end in .gif")
    runs = api.evaluate(inputs.task(policy), policy, config.demos.noise)
    require(len(runs[0]) > 1, "the task has no rewards and no expert to score a policy by")
    print(json.dumps(runs, indent=1) if arguments.json else summarise(runs))
    if video:
        from tail_torch.report.video import film

        episode = film(inputs.environment, policy, inputs.seeds[0], video)
        say(f"Wrote {video}: {len(episode.actions):,} steps, with a return of {episode.total:.4g}.")


def _network(overrides: list[str]) -> NetworkFactory | None:
    """The user's own class, from the `policy.` settings that it was trained with."""
    settings = {
        override.key_or_group.removeprefix("policy."): override.value()
        for override in OverridesParser.create().parse_overrides(overrides)
        if override.key_or_group != "policy" and not override.is_delete()
    }
    if "_target_" not in settings:
        return None
    return instantiate("policy", OmegaConf.create(settings | {"_partial_": True}))


def _export(policy: Policy, path: Path) -> None:
    from tail_torch.io.export import export_policy

    if not isinstance(policy, TabularPolicy):
        raise InputError("--export writes a table of states and actions, and this policy has none")
    if path.is_file():
        with path.open("rb") as file:
            is_export = EXPORT_HEADER in file.readline(100)
        require(is_export, f"{path} exists and is no exported policy: choose another name")
    export_policy(policy, path)
    print(f"Wrote {path}")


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
