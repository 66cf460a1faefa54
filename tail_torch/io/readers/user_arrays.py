"""Opening an `.npz` that someone else wrote."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.archive import open_arrays

PICKLE_SUFFIXES = {".pkl", ".pickle", ".pt", ".pth", ".joblib"}
PICKLE_START = b"\x80"
COPIES = 4  # Of the arrays, while they are checked and converted.


def refuse_pickle(path: Path) -> None:
    with path.open("rb") as file:
        pickled = path.suffix.lower() in PICKLE_SUFFIXES or file.read(1) == PICKLE_START
    require(
        not pickled,
        f"{path} is a pickle, and loading one runs its code. If you trust it, load it yourself "
        "and save its arrays with numpy.savez, or its trajectories with imitation's serialize.save",
    )


@contextmanager
def open_user_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """`open_arrays`, once the archive is known to be no pickle and to fit in memory unpacked."""
    require(path.is_file(), f"{path}: no such file")
    refuse_pickle(path)
    try:
        with open_arrays(path) as arrays:
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            require_memory(COPIES * size, f"reading {path}")
            yield arrays
    except (OSError, RuntimeError) as error:  # zipfile's errors for what it cannot unpack.
        raise InputError(f"{path} cannot be read: {error}") from error
