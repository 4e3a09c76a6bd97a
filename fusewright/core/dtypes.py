"""Element types. They are NumPy's, with short names for IR text."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]

BOOL: DType = np.dtype(np.bool_)
I8, I16, I32, I64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
F16, F32, F64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))
# Made on first use: importing ml_dtypes takes longer than loading a model does.
BF16: DType


@cache
def _bf16() -> DType:
    import ml_dtypes

    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    return dtype


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name != "BF16":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _bf16()


_TYPES = {
    "bool": BOOL,
    **{"i8": I8, "i16": I16, "i32": I32, "i64": I64},
    **{"u8": U8, "u16": U16, "u32": U32, "u64": U64},
    **{"f16": F16, "f32": F32, "f64": F64},
}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}


class _ByName(Mapping[str, DType]):
    def __getitem__(self, name: str) -> DType:
        return _bf16() if name == "bf16" else _TYPES[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*_TYPES, "bf16"))

    def __len__(self) -> int:
        return len(_TYPES) + 1


class _Name(Mapping[DType, str]):
    def __getitem__(self, dtype: DType) -> str:
        return "bf16" if _is_bf16(dtype) else _NAMES[dtype]

    def __iter__(self) -> Iterator[DType]:
        return iter(BY_NAME.values())

    def __len__(self) -> int:
        return len(BY_NAME)


BY_NAME, NAME = _ByName(), _Name()


def _is_bf16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def narrow(name: str) -> DType:
    """A type of ml_dtypes, such as "float8_e5m2", which only a model's users see."""
    dtype: DType = np.dtype(getattr(import_module("ml_dtypes"), name))
    return dtype


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or _is_bf16(dtype)


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def is_half(dtype: DType) -> bool:
    return dtype == F16 or _is_bf16(dtype)


def arithmetic(dtype: DType) -> DType:
    """The type that values of `dtype` are computed in: halves are only stored."""
    return F32 if is_half(dtype) else dtype


def signed(dtype: DType) -> DType:
    """The signed integer type with the bits of an unsigned one; any other type itself."""
    return np.dtype(f"i{dtype.itemsize}") if dtype.kind == "u" else dtype


def unsigned(dtype: DType) -> DType:
    """The unsigned integer type with the bits of a signed one; any other type itself."""
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def limits(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest value."""
    if is_float(dtype):
        return -np.inf, np.inf
    if dtype == BOOL:
        return 0, 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def finfo(dtype: DType) -> Any:
    """NumPy's `finfo`, for bf16 too."""
    return (import_module("ml_dtypes") if _is_bf16(dtype) else np).finfo(dtype)
