"""Saves named arrays in one checksummed file, and maps them back into memory."""

import json
import mmap
import struct
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from codemate.workspace.atomic import write_atomic

Array = NDArray[Any]

_PREAMBLE = struct.Struct("<II")  # The checksum of all that follows, and the header's length.
_ALIGNMENT = 8


class DamagedIndexError(Exception):
    """A file of the index is missing, cut short or overwritten."""


def save_arrays(path: Path, arrays: Mapping[str, Array], facts: object = None) -> None:
    """`facts` is any JSON to keep beside the arrays."""
    blocks = [_padded(array.tobytes(), b"\0") for array in arrays.values()]
    starts = accumulate(map(len, blocks), initial=0)
    places = {
        name: (array.dtype.str, start, len(array))
        for (name, array), start in zip(arrays.items(), starts, strict=False)
    }
    header = _padded(json.dumps([places, facts]).encode(), b" ")
    body = b"".join([header, *blocks])
    write_atomic(path, _PREAMBLE.pack(crc32(body), len(header)) + body, private=True)


def load_arrays(path: Path) -> tuple[dict[str, Array], Any]:
    """The arrays, read-only, and the facts."""
    try:
        with path.open("rb") as file:
            expected, header_length = _PREAMBLE.unpack(file.read(_PREAMBLE.size))
            # Read, not mapped, so that checking a large index does not keep all of it in memory.
            checksum = 0
            while block := file.read(1 << 20):
                checksum = crc32(block, checksum)
            if checksum != expected:
                raise DamagedIndexError(f"{path} fails its checksum.")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        first = _PREAMBLE.size + header_length
        places, facts = json.loads(mapped[_PREAMBLE.size : first])
    except (OSError, ValueError, struct.error) as error:
        raise DamagedIndexError(f"{path} cannot be read: {error}") from error
    return {
        name: np.frombuffer(mapped, kind, count, first + start)
        for name, (kind, start, count) in places.items()
    }, facts


def pack_strings(strings: Iterable[str]) -> Array:
    """Each string follows a NUL, so that one search finds those that start with something."""
    joined = "".join(f"\0{string.replace(chr(0), '')}" for string in strings)
    return np.frombuffer(joined.encode("utf-8", "replace"), np.uint8)


class Strings:
    """Packed strings, decoded one at a time."""

    def __init__(self, packed: Array) -> None:
        self.packed = packed
        self.bounds = np.append(np.flatnonzero(packed == 0), len(packed))

    def __getitem__(self, number: int) -> str:
        return self.packed[self.bounds[number] + 1 : self.bounds[number + 1]].tobytes().decode()

    def all(self) -> list[str]:
        return self.packed.tobytes().decode().split("\0")[1:]


def _padded(block: bytes, filler: bytes) -> bytes:
    return block + filler * (-len(block) % _ALIGNMENT)
