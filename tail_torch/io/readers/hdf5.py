"""Many small arrays of one kind from an HDF5 file.

The library takes several times longer to open a small array than we take to find its bytes. So
an array that is stored as one plain chunk is read from where its header says, and any other by
h5py. Sections are those of the HDF5 File Format Specification.
"""

import math
import struct
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

HEADER = struct.Struct("<Bxxx4xI4x")  # IV.A.1.a: the version, and the size of the messages.
MESSAGE = struct.Struct("<HH4x")  # Its type and size.
SHAPE, TYPE, LAYOUT, FILTERS, CONTINUATION = 1, 3, 8, 11, 16
CHUNKED = b"\x03\x02"  # The layout message's version and class.
ONE_CHUNK = b"TREE\x01\x00\x01\x00"  # III.A.1: a leaf of a tree of chunks, with one entry.


class Series:
    """The array `name` of each episode's group, in a file that is also open as `raw` bytes."""

    def __init__(self, raw: BinaryIO, first: Any, name: str):
        self._raw, self._name, file = raw, name.encode(), first.file
        self._dtype, self._row = first[name].dtype, first[name].shape[1:]
        self._parts: list[Any] = []
        self._counts: list[int] = []
        self._plain = (
            self._dtype.kind in "biuf"
            and file.userblock_size == 0
            and file.id.get_create_plist().get_sizes() == (8, 8)
        )
        # Headers of arrays of one length differ only in the address of their tree of chunks.
        header = self._header(first.id) if self._plain else b""
        messages = _messages(header)
        self._type, self._address = messages.get(TYPE), header.find(messages.get(LAYOUT, b"")) + 3
        self._lengths: dict[bytes, int] = {}
        self._row_bytes = self._dtype.itemsize * math.prod(self._row)
        self._node = struct.Struct(f"<8s16xI{20 + 8 * len(self._row)}xQ")

    def add(self, group: Any) -> None:
        """Read the array of `group`, which is a low-level id."""
        if self._plain and self._add_chunk(self._header(group)):
            return
        import h5py

        array = h5py.h5d.open(group, self._name)
        rows = np.empty(array.shape, array.dtype)
        array.read(h5py.h5s.ALL, h5py.h5s.ALL, rows)
        self._parts.append(rows)
        self._counts.append(len(rows))

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """All rows, and how many each episode has."""
        arrays: list[Any] = []
        for plain, parts in groupby(self._parts, lambda part: isinstance(part, bytes)):
            if plain:
                arrays.append(np.frombuffer(b"".join(parts), self._dtype).reshape(-1, *self._row))
            else:
                arrays.extend(parts)
        return np.concatenate(arrays), np.array(self._counts)

    def _header(self, group: Any) -> bytes:
        link = group.links.get_info(self._name)
        if link.type != 0:  # Only a hard link holds an address.
            return b""
        self._raw.seek(link.u)
        version, size = HEADER.unpack(self._raw.read(HEADER.size))
        return self._raw.read(size) if version == 1 and size < 1024 else b""

    def _add_chunk(self, header: bytes) -> bool:
        raw, at = self._raw, self._address
        rest, tree = header[:at] + header[at + 8 :], int.from_bytes(header[at : at + 8], "little")
        if rest not in self._lengths:
            self._lengths[rest] = self._length(header)
        if not (length := self._lengths[rest]) or tree >= 2**63:  # Or no chunk was written.
            return False
        raw.seek(tree)
        kind, size, address = self._node.unpack(raw.read(self._node.size))
        if kind != ONE_CHUNK or size != length * self._row_bytes:
            return False
        raw.seek(address)
        self._parts.append(raw.read(size))
        self._counts.append(length)
        return True

    def _length(self, header: bytes) -> int:
        """The array's rows, if it is like the first and is one plain chunk; else 0."""
        messages = _messages(header)
        space, layout = messages.get(SHAPE, b""), messages.get(LAYOUT, b"")
        rank = len(self._row) + 1
        if (
            messages.get(TYPE) != self._type
            or messages.keys() & {FILTERS, CONTINUATION}
            or not (space.startswith(bytes([1, rank])) and layout.startswith(CHUNKED))
            or header.find(layout) + 3 != self._address
        ):
            return 0
        shape = struct.unpack_from(f"<{rank}Q", space, 8)
        chunk = struct.unpack_from(f"<{rank}I", layout, 11)
        return shape[0] if chunk == shape == (shape[0], *self._row) else 0


def _messages(header: bytes) -> dict[int, bytes]:
    messages, start = {}, 0
    while start < len(header):
        kind, size = MESSAGE.unpack_from(header, start)
        start += MESSAGE.size + size
        messages[kind] = header[start - size : start]
    return messages
