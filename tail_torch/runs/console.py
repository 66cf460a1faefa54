"""The commands' own output."""

import io
import sys
from typing import Any


def say(message: str) -> None:
    """Beside the results, which go to standard output."""
    print(message, file=sys.stderr)


def outlive_closed_pipes() -> None:
    """Let the work go on when the output's reader, such as `head`, has left."""
    for name in "stdout", "stderr":
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)


class _Pipe(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)
