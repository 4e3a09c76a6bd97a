"""The memory of PyTorch's tensors, seen as NumPy's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from fusewright.core import dtypes
from fusewright.core.dtypes import Array, DType

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
_NAMES += " complex64 complex128"
_TYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}


def element_type(dtype: torch.dtype) -> DType | None:
    """NumPy's type for one of PyTorch's, or None if fusewright lacks it."""
    return dtypes.BF16 if dtype == torch.bfloat16 else _TYPES.get(dtype)


@cache
def torch_type(dtype: DType) -> Any:
    return getattr(torch, dtype.name)


class _Memory:
    """The base of an array, which keeps its tensor alive."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor, width = tensor, tensor.element_size()
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{width}",
            "shape": tuple(tensor.shape),
            "strides": tuple(step * width for step in tensor.stride()),
            "data": (tensor.const_data_ptr(), True),
        }


def array_of(tensor: torch.Tensor) -> Array:
    """A view to read from. `Tensor.numpy` would count as a write, and fix the tensor's size."""
    dtype = element_type(tensor.dtype)
    assert dtype is not None
    if not tensor.numel():
        return np.empty(tuple(tensor.shape), dtype)
    return np.asarray(_Memory(tensor.resolve_conj().resolve_neg())).view(dtype)


def tensor_of(array: Array) -> Any:
    """A tensor in the memory of an array."""
    if not array.size:
        return torch.empty(array.shape, dtype=torch_type(array.dtype), device="cpu")
    is_bf16 = array.dtype.kind == "V"
    tensor = torch.from_numpy(array.view(np.int16) if is_bf16 else array)
    return tensor.view(torch.bfloat16) if is_bf16 else tensor


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes another."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))
