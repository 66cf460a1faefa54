"""The text of a CSV or TSV file: its header, its lines, and which of them make one record."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa

from tail_torch.errors import InputError, require
from tail_torch.io.readers.names import Wanted
from tail_torch.io.readers.sheet import TITLE_ROWS, find_header

DELIMITERS = ",;\t|"
LONGEST_LINE = 2**22  # In characters.
BLOCK = 2**20
HEADER_LINES = 10  # A title may be wrapped inside its cell.
STRAY_QUOTE = (
    'a quote (") opens a cell there, and takes in the cells or rows after it. '
    'Remove it, or write it as """" if the cell is that mark'
)


def split(lines: Sequence[str], delimiter: str, strict: bool = False) -> list[str]:
    """The first row's cells; none, if they cannot be told apart."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error:
        return []


class Text:
    """The text from the header on. Its records are counted from the header, which is 0."""

    def __init__(self, path: Path, wanted: Wanted, encoding: str | None):
        with pa.input_stream(path) as stream:
            self.path, self._encoding = path, encoding or json.detect_encoding(stream.read(4))
        with self._open() as text:
            head = io.StringIO(text.read(LONGEST_LINE))
        lines = [line.lstrip("\ufeff#").lstrip(" ") for line in islice(head, TITLE_ROWS)]
        require("".join(lines).strip(), f"{path} is empty")

        def rows(delimiters: str) -> Iterator[tuple[tuple[int, str], list[str]]]:
            for top in range(len(lines)):
                for mark in delimiters:
                    yield (top, mark), split(lines[top : top + HEADER_LINES], mark)

        # Spaces part the cells that numpy.savetxt writes, but also the words of any title.
        spaced = (row for row in rows(" ") if len(row[1]) > 2 and not wanted.lacking(row[1]))
        found = find_header(chain(rows(DELIMITERS), spaced), wanted)
        (self.top, self.delimiter), self.header = found
        self._first_line = lines[self.top]

    def _open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self.path), self._encoding)

    def blocks(self) -> Iterator[str]:
        """Whole lines, without the spaces that would keep a cell's opening quote from being one."""
        mark = re.escape(self.delimiter)
        padding = re.compile(rf'(?<![^{mark}\n]) +(?="[^"{mark}\n]|""[{mark}\n])')
        with self._open() as text:
            for _ in range(self.top + 1):
                text.readline(LONGEST_LINE)
            block = self._first_line + text.read(BLOCK)
            while block:
                rest = text.readline(LONGEST_LINE)
                require(len(rest) < LONGEST_LINE, f"{self.path} has a line too long to be a row")
                block += rest
                spaced = " " in block and '"' in block and ' "' in block
                yield padding.sub("", block) if spaced else block
                block = text.read(BLOCK)

    def checked_starts(self) -> list[int]:
        """Where the records begin, if those of several lines are text and not swallowed rows."""
        lines, copy = tee(chain.from_iterable(map(io.StringIO, self.blocks())))
        reader = csv.reader(lines, delimiter=self.delimiter)
        # A comma in prose is followed by a space, and one in a row only if the header's are.
        prose = "(?! )" * (f"{self.delimiter} " not in self._first_line)
        separators = re.compile(re.escape(self.delimiter) + prose).findall
        starts, least = [self.top + 1], max(len(self.header) - 2, 1)
        try:
            for cells in reader:
                own = list(islice(copy, self.top + reader.line_num + 1 - starts[-1]))
                if len(own) > 1 and (
                    not split(own, self.delimiter, strict=True)
                    or (
                        any(len(separators(line)) >= least for line in own[1:])
                        and any(len(separators(cell)) >= least for cell in cells if "\n" in cell)
                    )
                ):
                    raise csv.Error
                starts.append(starts[-1] + len(own))
        except csv.Error as error:
            raise InputError(f"{self.path}: line {starts[-1]}: {STRAY_QUOTE}") from error
        return starts[:-1]


class Stream(io.RawIOBase):
    """Hands blocks of text to pyarrow, and counts their lines."""

    def __init__(self, blocks: Iterator[str]):
        self._blocks, self.line_ends, self.ended = blocks, 0, True

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if block := next(self._blocks, "").encode():
            self.line_ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            self.ended = block.endswith(b"\n")
        return block
