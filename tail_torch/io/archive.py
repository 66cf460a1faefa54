"""Files that are written atomically and read without pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tail_torch.errors import InputError, require

FORMAT, READABLE_FORMATS = 2, (1, 2)


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` only once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def require_format(version: object, path: Path | str) -> None:
    number = np.asarray(version).tolist()
    require(
        number in READABLE_FORMATS,
        f"{path} has format {number!r}; this tail-torch reads formats up to {FORMAT}",
    )


def save_arrays(path: Path | str, arrays: Mapping[str, Any]) -> None:
    """Write an `.npz` that carries the format version."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, **arrays)


@contextmanager
def open_arrays(path: Path | str) -> Iterator[Mapping[str, np.ndarray]]:
    """Open an `.npz`, whose arrays are read as they are asked for."""
    require(Path(path).is_file(), f"{path}: no such file")
    require(zipfile.is_zipfile(path), f"{path} is not an .npz archive")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            require_format(arrays.get("format", FORMAT), path)
            yield arrays
    except InputError:
        raise
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {error.args[0]}") from error
    except (EOFError, MemoryError, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def save_state(path: Path | str, state: Any) -> None:
    """Write nested dicts and lists of tensors, arrays and plain values as one `.npz`."""
    arrays: dict[str, np.ndarray] = {}

    def encode(node: Any) -> Any:
        if isinstance(node, torch.Tensor | np.ndarray):
            is_tensor = isinstance(node, torch.Tensor)
            name = f"array{len(arrays)}"
            arrays[name] = node.numpy(force=True) if isinstance(node, torch.Tensor) else node
            return {"tensor" if is_tensor else "array": name}
        if isinstance(node, Mapping):  # As pairs, because JSON would turn keys into text.
            return {"pairs": [[key, encode(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return [encode(item) for item in node]
        return node.item() if isinstance(node, np.generic) else node

    tree = json.dumps(encode(state))
    save_arrays(path, {"tree": tree, **arrays})


def load_state(path: Path | str) -> Any:
    """Read what `save_state` wrote; tensors come back on the CPU, and tuples as lists."""
    with open_arrays(path) as arrays:

        def decode(node: dict[str, Any]) -> Any:
            if "pairs" in node:
                return dict(node["pairs"])
            if "tensor" in node:
                return torch.from_numpy(arrays[node["tensor"]])
            return arrays[node["array"]]

        return json.loads(str(arrays["tree"]), object_hook=decode)
