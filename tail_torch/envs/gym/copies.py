"""Copies of a task that step side by side, in this process or in workers."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from gymnasium.vector.utils import CloudpickleWrapper

from tail_torch.envs.gym.stepping import Env, Stepper
from tail_torch.errors import InputError

SECONDS_TO_CLOSE = 5
LOST = (
    "a worker that steps the task has stopped. A script that uses workers must keep its own work "
    'under `if __name__ == "__main__":`'
)


class Moment(NamedTuple):
    """Where a copy's episode stands."""

    observation: list[Any]
    time: int
    total: float
    ended: bool
    running: bool


class Copies(ExitStack):
    """One copy for each of `names`. They close with it."""

    def __init__(self, make_env: Callable[[], Env], names: Iterable[int]):
        super().__init__()
        self._steppers = {name: Stepper(self.enter_context(make_env())) for name in names}

    def call(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Moment]:
        """`reset` the named copies with their seeds, or `step` them with their actions."""
        moments = {}
        for name, argument in arguments.items():
            own = self._steppers[name]
            getattr(own, method)(argument)
            moments[name] = Moment(
                own.observations[-1], len(own.actions), own.total, own.ended, own.running
            )
        return moments


class Workers(Copies):
    """The same, shared out among `count` processes."""

    def __init__(self, make_env: Callable[[], Env], names: Iterable[int], count: int):
        super().__init__(make_env, ())
        # A forked process would inherit CUDA's state and the logger's threads.
        context, everyone = multiprocessing.get_context("spawn"), list(names)
        self._shares: dict[Connection, list[int]] = {}
        for first in range(min(count, len(everyone))):
            ours, theirs = context.Pipe()
            self._shares[ours] = share = everyone[first::count]
            arguments = theirs, CloudpickleWrapper(make_env), share
            worker = context.Process(target=_serve, args=arguments, daemon=True)
            with theirs:
                worker.start()
            self.callback(worker.kill)
            self.callback(worker.join, SECONDS_TO_CLOSE)
        for pipe in self._shares:  # First to close, so that all workers leave at once.
            self.enter_context(pipe)

    def call(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Moment]:
        busy, moments = list[Connection](), dict[int, Moment]()
        try:
            for pipe, share in self._shares.items():
                if own := {name: arguments[name] for name in share if name in arguments}:
                    pipe.send((method, own))
                    busy.append(pipe)
            answers = [pipe.recv() for pipe in busy]
        except (EOFError, ConnectionError):
            raise InputError(LOST) from None
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
            moments |= answer
        return moments


def _serve(pipe: Connection, make_env: Callable[[], Env], names: list[int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's; its pipe then closes.
    with Copies(make_env, names) as copies, suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                pipe.send(copies.call(method, arguments))
            except InputError as error:
                pipe.send(error)
            except Exception:  # The task's own, which may not survive being sent.
                pipe.send(RuntimeError(f"the task failed in a worker:\n{traceback.format_exc()}"))
