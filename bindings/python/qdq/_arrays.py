"""Tensors that stay on a device, and those of other libraries."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from qdq import _devices, _native
from qdq._errors import InputError
from qdq._types import TYPES, Array, ElementType

# DLPack's kinds of device.
_HOST, _CUDA_HOST, _ROCM, _ROCM_HOST = 1, 3, 10, 11
# A GPU's kernels need tensors to start at a multiple of this, and may read up to the next.
_GPU_ALIGNMENT = 256


class _Memory:
    """Shows NumPy the host memory that `owner` keeps alive."""

    def __init__(self, owner: object, address: int, **layout: object) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, "data": (address, False), **layout}


class DeviceArray:
    """A tensor in a device's memory, which later runs take with no copy.

    `numpy.asarray` reads it, and `torch.from_dlpack` and the like share its memory.
    """

    __module__ = "qdq"

    def __init__(
        self,
        buffer: _native.Buffer,
        element_type: ElementType,
        device: _native.Device,
        owner: object = None,
    ) -> None:
        self._buffer = buffer
        self._type = element_type
        self._device = device
        self._owner = owner

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._buffer.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.dtype

    @property
    def device(self) -> str:
        """`cpu`, `emulator` or `hip:N`."""
        return _devices.describe(self._device)

    def numpy(self) -> Array:
        """The elements on the host: a view on the CPU unless they are packed, or else a copy."""
        size = self._buffer.size
        if self._device.kind == _devices.CPU and size:
            data = np.asarray(_Memory(self, self._buffer.address, shape=(size,), typestr="|u1"))
        else:
            data = np.empty(size, np.uint8)
            self._buffer.read_into(data)
        return self._type.to_array((data, self.shape))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and (self._device.kind != _devices.CPU or self._type.bits < 8):
            raise ValueError(f"NumPy needs a copy of {self!r}")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_ROCM, self._device.gpu) if self._device.kind == _devices.HIP else (_HOST, 0)

    def __dlpack__(
        self,
        *,
        stream: object = None,  # The run that wrote the tensor has ended, so none need wait.
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if self._type.bits < 8:
            raise BufferError(f"{self.dtype} is packed; numpy() unpacks it")
        own = self.__dlpack_device__()
        place = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        owner: object
        if place == own and not copy and self._device.kind != _devices.EMULATOR:
            owner, address = self, self._buffer.address
        elif place == (_HOST, 0) and copy is not False:
            owner = array = self.__array__(copy=True)
            address = array.ctypes.data
        else:
            raise BufferError(f"cannot give {self!r} to DLPack's device {place} with {copy=}")
        element = self._type.dlpack_code, self._type.bits
        exported = _native.export_tensor(owner, address, self.shape, element, place)
        return exported.__dlpack__(max_version=max_version)

    def __reduce__(self) -> Any:
        """Another process gets the elements as a NumPy array."""
        return self.numpy().__reduce__()

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def _take(value: Any, **request: object) -> tuple[_native.ForeignTensor, ElementType]:
    try:
        capsule = value.__dlpack__(max_version=(1, 1), **request)
    except TypeError:  # Before DLPack 1, there was no `max_version`.
        capsule = value.__dlpack__(**request)
    tensor = _native.ForeignTensor(capsule)
    for each in TYPES:
        if tensor.type == (each.dlpack_code, each.bits, 1) and each.bits >= 8:
            return tensor, each
    raise InputError(f"DLPack's type {tensor.type} (code, bits, lanes) is not supported")


def _view(tensor: _native.ForeignTensor, element_type: ElementType) -> Array:
    if 0 in tensor.shape:
        return np.empty(tensor.shape, element_type.dtype)
    size = element_type.bits // 8
    strides = tuple(stride * size for stride in tensor.strides)
    layout = {"shape": tuple(tensor.shape), "strides": strides, "typestr": f"<u{size}"}
    return np.asarray(_Memory(tensor, tensor.address, **layout)).view(element_type.dtype)


def _is_row_major(tensor: _native.ForeignTensor) -> bool:
    shape = tensor.shape
    return all(
        shape[axis] == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, stride in enumerate(tensor.strides)
    )


def from_dlpack(value: Any, device: _native.Device) -> Array | DeviceArray:
    """Shares the memory of `value` if that is the host's, or `device` can use it as it is."""
    kind, number = value.__dlpack_device__()
    if kind in (_HOST, _CUDA_HOST, _ROCM_HOST):
        return _view(*_take(value))
    if (kind, number) == (_ROCM, device.gpu):
        # The producer makes the default stream wait for its work, and a session waits for that.
        tensor, element_type = _take(value, stream=0)
        size = math.prod(tensor.shape) * element_type.bits // 8
        if size == 0:
            return _view(tensor, element_type)
        if tensor.address % _GPU_ALIGNMENT == 0 and _is_row_major(tensor):
            # Rounding up stays within the page of the last element.
            capacity = size + -size % _GPU_ALIGNMENT
            code = TYPES.index(element_type)
            buffer = _native.Buffer.wrap(device, code, tensor.shape, tensor.address, capacity)
            return DeviceArray(buffer, element_type, device, owner=tensor)
    return _view(*_take(value, dl_device=(_HOST, 0), copy=True))
