"""Many small arrays of one kind from an HDF5 file.

The library takes several times longer to open a small array than we take to find its bytes. So
an array that is stored as one plain chunk is read from where its header says, and any other by
h5py. Sections are those of the HDF5 File Format Specification.
"""

import struct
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
        file, self._raw, self._name = first.file, raw, name.encode()
        self._dtype = first[name].dtype
        usual = file.userblock_size == 0 and file.id.get_create_plist().get_sizes() == (8, 8)
        self._type = self._messages(first.id).get(TYPE) if usual else None
        self._plain = self._type is not None and self._dtype.kind in "biuf"

    def read(self, group: Any) -> np.ndarray:
        """`group` is a low-level id."""
        rows = self._chunk(self._messages(group)) if self._plain else None
        if rows is None:
            import h5py

            array = h5py.h5d.open(group, self._name)
            rows = np.empty(array.shape, array.dtype)
            array.read(h5py.h5s.ALL, h5py.h5s.ALL, rows)
        return rows

    def _bytes(self, address: int, size: int) -> bytes:
        self._raw.seek(address)
        return self._raw.read(size)

    def _messages(self, group: Any) -> dict[int, bytes]:
        link = group.links.get_info(self._name)
        if link.type != 0:  # Only a hard link holds an address.
            return {}
        version, size = HEADER.unpack(self._bytes(link.u, HEADER.size))
        header, messages, start = self._raw.read(min(size, 1024) * (version == 1)), {}, 0
        while start < len(header):
            kind, size = MESSAGE.unpack_from(header, start)
            start += MESSAGE.size + size
            messages[kind] = header[start - size : start]
        return messages

    def _chunk(self, messages: dict[int, bytes]) -> np.ndarray | None:
        if messages.get(TYPE) != self._type or FILTERS in messages or CONTINUATION in messages:
            return None
        space, layout = messages[SHAPE], messages[LAYOUT]
        if space[0] != 1 or not layout.startswith(CHUNKED):
            return None
        rank = space[1]
        shape = struct.unpack_from(f"<{rank}Q", space, 8)
        tree, *chunk = struct.unpack_from(f"<Q{rank}I", layout, 3)
        if tuple(chunk) != shape or tree >= 2**63:  # No chunk has been written.
            return None
        node = self._bytes(tree, 48 + 8 * rank)
        if not node.startswith(ONE_CHUNK):
            return None
        size, address = struct.unpack_from(f"<I{12 + 8 * rank}xQ", node, 24)
        return np.ndarray(shape, self._dtype, self._bytes(address, size))
