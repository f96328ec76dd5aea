"""Matrices that lie in a file, and whose pages leave this process's memory after each use."""

import mmap
from typing import IO
from weakref import WeakValueDictionary

import torch

_mappings: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()
"""By address, which every view of a matrix shares with it."""


def mapped_matrix(file: IO[bytes], rows: int, width: int, dtype: torch.dtype) -> torch.Tensor:
    """A (rows, width) matrix in that empty file, which may be closed afterwards."""
    file.truncate(rows * width * dtype.itemsize)
    mapping = mmap.mmap(file.fileno(), 0)
    matrix = torch.frombuffer(mapping, dtype=dtype).view(rows, width)
    _mappings[matrix.untyped_storage().data_ptr()] = mapping
    return matrix


def release(matrix: torch.Tensor) -> None:
    """Hand the pages of a mapped matrix back to the operating system. Its content stays, as does any other matrix."""
    mapping = _mappings.get(matrix.untyped_storage().data_ptr())
    if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)
