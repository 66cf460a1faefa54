"""One episode of a policy in a Gymnasium task, as an animated GIF."""

import math
import os
import sys
from collections.abc import Sequence
from ctypes.util import find_library
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tail_torch.envs import Gym
from tail_torch.envs.gym.stepping import Env, Played, Stepper, play
from tail_torch.errors import InputError, require
from tail_torch.io.archive import replacing
from tail_torch.protocols import Policy
from tail_torch.randomness import generator

MOST_FRAMES_A_SECOND = 30
NEEDS = (
    'Most of Gymnasium\'s tasks need pygame, which the extra "video" installs. '
    "Without a display, MuJoCo needs OSMesa (Debian's libosmesa6) or EGL"
)


def film(task: Gym, policy: Policy, seed: int, path: Path) -> Played:
    """The policy acts as it does when it is scored, and the film runs at the task's own speed."""
    with task.make() as plain:
        can_render = "rgb_array" in plain.metadata.get("render_modes", ())
    require(can_render, f"{task.id} cannot be filmed: it has no render mode rgb_array")
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("MUJOCO_GL", "osmesa" if find_library("OSMesa") else "egl")
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would end up in --json's output.

    run = list(policy.seeds).index(seed) if seed in policy.seeds else 0
    stream, frames = generator(seed, "video"), []
    draws = stream if getattr(policy, "needs_table", True) else None
    with replace(task, kwargs={**task.kwargs, "render_mode": "rgb_array"}).make() as env:
        rate = env.metadata.get("render_fps") or MOST_FRAMES_A_SECOND
        stride = math.ceil(rate / MOST_FRAMES_A_SECOND)

        def act(running: Sequence[Stepper]) -> list[Any]:
            step = len(running[0].actions)
            if step % stride == 0:
                frames.append(_frame(env))
            return [policy.act(running[0].observation, step, draws, run)]

        (episode,) = play([Stepper(env)], act, [int(stream.integers(2**31))])
        frames.append(_frame(env))
    with replacing(path) as scratch:
        timing = {"duration": 1000 * stride / rate, "loop": 0}
        frames[0].save(scratch, "GIF", save_all=True, append_images=frames[1:], **timing)
    return episode


def _frame(env: Env) -> Image.Image:
    try:
        image = Image.fromarray(np.asarray(env.render()))
    except Exception as error:  # Each graphics library fails in its own way.
        raise InputError(f"the task cannot be drawn here ({error!s:.200}). {NEEDS}") from error
    return image.quantize(method=Image.Quantize.FASTOCTREE)
