"""The error that bad input raises, and the checks that many parts share."""

import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType

import torch


class InputError(ValueError):
    """A setting or a file is wrong. The commands print the message without a traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    require(
        whole and least <= value <= most,  # type: ignore[operator]
        f"{name} must be a whole number {limits}, not {value!r}",
    )


def require_number(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    require(
        real and least <= value <= most,  # type: ignore[operator]
        f"{name} must be a number {limits}, not {value!r}",
    )


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    listed = ", ".join(str(choice).lower() for choice in choices)
    require(value in list(choices), f"{name} must be one of {listed}, not {value!r}")


def require_memory(size: float, work: str, device: torch.device | str = "cpu") -> None:
    """Refuse `work` if its `size` in bytes is more than `device` has free."""
    if size < 1e7:  # Asking takes longer than such work.
        return
    free: float
    if torch.device(device).type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free, place = torch.cuda.mem_get_info(device)[0] + cached, " on the GPU"
    else:
        from tail_torch.memory import free_memory

        free, place = free_memory()
    needs = f"{work} needs about {size / 1e9:,.1f} GB"
    require(size <= free, f"{needs}; {free / 1e9:,.1f} GB is free{place}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed. In the tail-torch checkout, run: "
            f'pip install -c constraints.txt ".[{extra}]"'
        ) from error
