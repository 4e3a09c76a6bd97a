"""`OrtValue` and `IOBinding`: arrays, and memory of the caller's, that runs use without copies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import Array, DType
from fusewright.session.exceptions import InputError

# ONNX's names for the element types, in the order of their numbers from 1 on.
_ONNX_NAMES = "float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64"
_CODES = {name: code for code, name in enumerate(_ONNX_NAMES.split(), 1)} | {"bfloat16": 16}
# Those that NumPy calls otherwise.
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}


def onnx_name(dtype: DType) -> str:
    name = next((name for name, other in _NUMPY_NAMES.items() if other == dtype.name), dtype.name)
    return name.replace("_", "").replace("m1fn", "m1").replace("m0fnu", "m0")


def _dtype_of(element_type: Any) -> DType:
    """Give the dtype for a NumPy type, or for the number of an ONNX one."""
    if not isinstance(element_type, int):
        dtype: DType = np.dtype(element_type)
        return dtype
    if (name := {code: name for name, code in _CODES.items()}.get(element_type)) is None:
        raise InputError(f"the element type {element_type} cannot be bound; pass a NumPy array")
    return dtypes.BF16 if name == "bfloat16" else np.dtype(_NUMPY_NAMES.get(name, name))


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise InputError(f'the device {device_type!r} is not available; use "cpu"')


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """View the memory at an address as an array. The caller keeps that memory alive."""
    dtype, shape = _dtype_of(element_type), [*map(int, shape)]
    if dtype.hasobject or min(shape, default=0) < 0:
        raise InputError(f"an address cannot be bound as {dtype} of the shape {shape}")
    if not (size := math.prod(shape) * dtype.itemsize):
        return np.empty(shape, dtype)
    if not address:
        raise InputError(f"the address of a tensor of the shape {shape} is null")
    return np.asarray(_Memory(address, size)).view(dtype).reshape(shape)


class _Memory:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "|u1"}


class OrtValue:
    """An input or an output. That of a tensor shares its memory with the array that it holds."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        _require_cpu(device_type)
        return OrtValue(np.asarray(numpy_obj, order="C"))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(data: Array, onnx_element_type: int) -> OrtValue:
        """The same bytes, as elements of another type."""
        return OrtValue(np.asarray(data, order="C").view(_dtype_of(onnx_element_type)))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        _require_cpu(device_type)
        return OrtValue(np.zeros(shape, _dtype_of(element_type)))

    @staticmethod
    def from_dlpack(data: Any) -> OrtValue:
        return OrtValue(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise InputError(f"the value is no tensor, but a {type(self._value).__name__}")
        return self._value

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Copy elements into its memory, whose address stays the same."""
        own, new = self.numpy(), np.asarray(data)
        if (new.dtype, new.size) != (own.dtype, own.size):
            raise InputError(f"expected {own.size} of {own.dtype}, found {new.size} of {new.dtype}")
        own[...] = new.reshape(own.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"tensor({onnx_name(self.numpy().dtype)})"

    def element_type(self) -> int:
        return _CODES[onnx_name(self.numpy().dtype)]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


class IOBinding:
    """The inputs and the outputs of `InferenceSession.run_with_iobinding`, by name."""

    def __init__(self, session: Any) -> None:
        self._input_names = [x.name for x in session.get_inputs()]
        self._input_names += [x.name for x in session.get_overridable_initializers()]
        self._output_names = [x.name for x in session.get_outputs()]
        self._inputs: dict[str, Any] = {}
        # The memory for each output that is wanted, or None if the run is to find some.
        self._targets: dict[str, Array | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise InputError(f"the model has no input {name!r}; its inputs are {self._input_names}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, unwrapped(ortvalue))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run gives the output new memory."""
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._bind_output(name, None)
        elif element_type is None or shape is None:
            raise InputError(f"the address for {name!r} needs an element_type and a shape")
        else:
            self._bind_output(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue.numpy())

    def _bind_output(self, name: str, target: Array | None) -> None:
        if name not in (names := self._output_names):
            raise InputError(f"the model has no output {name!r}; its outputs are {names}")
        self._targets[name] = self._results[name] = target

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return [*map(OrtValue, self._results.values())]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [x.copy() if isinstance(x, np.ndarray) else x for x in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory needs no waiting."""

    def synchronize_outputs(self) -> None:
        """A run has written its outputs by the time that it returns."""
