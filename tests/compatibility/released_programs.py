"""Run the programs of version 0.1.0's README, user docs and examples, as they were printed.

    python tests/compatibility/released_programs.py [--whole] [PAGE ...]

Without `--whole`, every loop stops after two passes, and a training command that reads no log and
names no folder is only composed and built. `+experiment=all` is always only planned.
"""

import argparse
import os
import re
import runpy
import shlex
import subprocess
import sys
import zipfile
from contextlib import chdir
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gymnasium
import hydra
from hydra._internal.hydra import Hydra
from omegaconf import OmegaConf

from tail_torch import cli
from tail_torch.monitor import Monitor
from tail_torch.report.command import main as report
from tail_torch.report.plan import Plan
from tail_torch.runs.logger import RunMonitor

MANUAL = Path(__file__).with_name("fixtures") / "manual-0.1.0.zip"
COMMANDS = {"tail-train": cli.main, "tail-evaluate": cli.evaluate, "tail-report": report}
OF_THE_CHECKOUT = re.compile(r"tensorboard|scripts/(test|setup)|\S*python benchmarks/")
SCRIPTS = "examples/quickstart.py", "examples/own_network.py", "examples/abstraction.py"
ONLY_WHOLE = ("examples/abstraction.py",)  # It searches for a budget, which a cut loop never has.


def run_page(page, whole):
    sources = {line.strip() for file in Path("examples").rglob("*.py") for line in file.open()}
    names = {"__name__": "page"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "bash":
            for line in block.replace("\\\n", " ").splitlines():
                run_line(line, whole)
        elif language != "python" or sources.issuperset(map(str.strip, block.splitlines())):
            continue  # An excerpt runs with its example.
        elif block.startswith("from torch import nn"):
            Path("my_networks.py").write_text(block)  # As the page says to.
        else:
            print(f"{page}: {block.splitlines()[0]}", file=sys.stderr)
            exec(block, names)


def run_line(line, whole):
    if OF_THE_CHECKOUT.match(line) or line.startswith("#"):
        return
    print(line, file=sys.stderr)
    words = shlex.split(re.sub(r"python train\.py|scripts/train", "tail-train", line), True)
    while words and (words[0] == "export" or words[0].startswith("PYTHONPATH=")):
        sys.path += map(os.path.abspath, words.pop(0).split("=")[1:])
    if not words:
        return
    program, *arguments = sys.argv = words
    if program == "python":
        sys.argv = arguments
        with patch.dict(gymnasium.registry):  # As in a process of its own.
            runpy.run_path(arguments[0], run_name="__main__")
    elif program not in COMMANDS:
        subprocess.run(line, shell=True, check=True)
    elif "+experiment=all" in arguments:
        plan = OmegaConf.to_object(OmegaConf.merge(Plan, compose(arguments).experiment))
        assert all(plan.panel(name, []).curves for name in plan.panels)
    elif program == "tail-train" and not (whole or re.search(r" -|run\.dir|\.csv", line)):
        config = compose(arguments)
        cli.config.build_experiment(config, dict.fromkeys(cli.PARTS))
    else:
        try:
            COMMANDS[program]()
        except SystemExit as stop:
            if stop.code:
                raise


def compose(overrides):
    with hydra.initialize_config_module("tail_torch.conf", version_base="1.3"):
        return hydra.compose("config", overrides)


def cut_short(monitor):
    whole = monitor.loop
    monitor.loop = lambda *arguments, **state: islice(whole(*arguments, **state), 2)


def main():

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("pages", nargs="*", help="such as docs/python.md; all if left out")
    arguments = parser.parse_args()
    if not arguments.whole:
        cut_short(Monitor)
        cut_short(RunMonitor)
        Hydra.get_mode = lambda *_, **__: None  # It would compose each config twice.
    with TemporaryDirectory() as folder, chdir(folder):
        zipfile.ZipFile(MANUAL).extractall()
        Path("outputs").mkdir()
        sys.path.append(folder)
        for page in map(Path, arguments.pages or [*sorted(Path().rglob("*.md")), *SCRIPTS]):
            if page.suffix == ".md":
                run_page(page, arguments.whole)
            elif arguments.whole or page.as_posix() not in ONLY_WHOLE:
                run_line(f"python {page}", arguments.whole)


if __name__ == "__main__":
    main()
