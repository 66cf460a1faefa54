"""Keeps rewards and true dynamics out of a learner's reach.

A simulator must play the real task, and a monitor must score policies in it. The learner gets a
handle that can call them, and has no attribute, closure or other reference that leads to them.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Content = TypeVar("Content")

_contents: WeakKeyDictionary["_Handle", Any] = WeakKeyDictionary()


def sealed(content: Content, interface: type) -> Content:
    """A handle that has only the public methods of `interface`, and calls them on `content`."""
    handle = _Handle(frozenset(name for name in vars(interface) if not name.startswith("_")))
    _contents[handle] = content
    return cast(Content, handle)


class _Handle:
    def __init__(self, methods: frozenset[str]):
        self._methods = methods

    def __getattr__(self, method: str) -> Any:
        if method not in vars(self).get("_methods", ()):
            raise AttributeError(method)
        return partial(_call, self, method)


class _Items(_Handle):
    def __iter__(self) -> "_Items":
        return self

    def __next__(self) -> Any:
        return next(_contents[self])


def _call(handle: _Handle, method: str, /, *arguments: Any, **keywords: Any) -> Any:
    result = getattr(_contents[handle], method)(*arguments, **keywords)
    if not isinstance(result, Iterator):
        return result
    items = _Items(frozenset())  # A generator's frame leads back to what made it.
    _contents[items] = result
    return items
