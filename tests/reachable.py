"""Walks all that can be reached from an object, to show that a learner is handed no secret.

It follows whatever the garbage collector sees: attributes, private or not, slots, closures, bound
methods, partials and generators' frames. An array counts with all of the storage that it views.
Code is where it stops: modules, classes and a function's globals are open to any program.
"""

import gc
import weakref
from collections.abc import Iterator, Mapping
from types import FrameType, FunctionType, ModuleType

import numpy as np
import torch

DISTINCTIVE = 8
"""An array with this many different fractions is recognised by them, however it is arranged."""


def reachable(*roots) -> Iterator[object]:
    visited, pending = {}, list(roots)
    while pending:
        item = pending.pop()
        if id(item) not in visited and not isinstance(item, ModuleType | type):
            visited[id(item)] = item  # Kept alive, so that its id is not used again.
            yield item
            pending += _references(item)


def leaks(handed, secrets: Mapping[str, object]) -> set[str]:
    """The names of the `secrets` that can be reached from `handed`.

    A secret is any object, or a class for all of its instances. An array or tensor is also found
    as a view or a copy, and one of random numbers in any order, precision or container.
    """
    found = list(reachable(handed))
    arrays = [_storage(item) for item in found if isinstance(item, np.ndarray | torch.Tensor)]
    arrays.append(np.array([item for item in found if isinstance(item, float)]))

    def is_reached(secret):
        if isinstance(secret, type):
            return any(isinstance(item, secret) for item in found)
        if isinstance(secret, np.ndarray | torch.Tensor):
            return _is_among(_storage(secret), arrays)
        return any(item is secret for item in found)

    return {name for name, secret in secrets.items() if secret is not None and is_reached(secret)}


def _references(item):
    if isinstance(item, FunctionType):
        return [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
    if isinstance(item, FrameType):
        return list(item.f_locals.values())
    if isinstance(item, weakref.ref):
        return [item()]
    if isinstance(item, np.ndarray):
        return [item.base, *(item.flat if item.dtype == object else ())]
    if isinstance(item, torch.Tensor):
        return [vars(item), item.grad if item.is_leaf else item.grad_fn]
    if isinstance(item, torch.autograd.graph.Node):
        saved = [name for name in dir(item) if name.startswith(("_saved_", "variable"))]
        return [item.next_functions, *(getattr(item, name) for name in saved)]
    return gc.get_referents(item)


def _storage(array) -> np.ndarray:
    """All the numbers of the memory that `array` lies in."""
    if isinstance(array, np.ndarray):
        return array.ravel("K") if array.dtype.kind in "biuf" else np.empty(0)
    if array.layout != torch.strided:
        array = array._values() if array.is_sparse else array.values()
    return array.new_empty(0).set_(array.untyped_storage()).numpy(force=True)


def _is_among(secret, arrays):
    fractions = np.unique(secret[secret % 1 != 0].astype(np.float32))
    if len(fractions) >= DISTINCTIVE:
        with np.errstate(over="ignore"):
            known = np.concatenate([array.astype(np.float32) for array in arrays])
        if np.isin(fractions, known).mean() >= 0.25:
            return True
    return any(np.may_share_memory(secret, own) or np.array_equal(secret, own) for own in arrays)
