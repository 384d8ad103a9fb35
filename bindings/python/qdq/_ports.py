"""A model's inputs and outputs, and what may be given for an input."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdq import _native
from qdq._arrays import DeviceArray, from_dlpack
from qdq._errors import InputError
from qdq._types import Array, ElementType, HostTensor


class Port(NamedTuple):
    """An input or an output. A dimension that is not fixed is given by its name."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    is_state: bool


def list_names(names: Iterable[object]) -> str:
    """A decoder has too many inputs for one message."""
    texts = list(map(repr, names))
    if len(texts) > 10:
        texts[8:] = [f"and {len(texts) - 8} more"]
    return ", ".join(texts) or "none"


def _from_numbers(port: Port, value: object) -> Array:
    """Python's numbers have no width, so they take the input's type if they fit."""
    given = np.asarray(value)
    if given.dtype.kind not in "biuf":
        raise InputError(f"expected numbers, but got {value!r:.40}")
    with np.errstate(invalid="ignore", over="ignore"):
        array = given.astype(port.dtype)
    if "float" in port.dtype.name:
        # A float may round, but not overflow.
        fits = np.array_equal(np.isfinite(array), np.isfinite(given))
    else:
        fits = array.tolist() == given.tolist()
    if not fits:
        raise InputError(f"expected values that fit {port.dtype}")
    return array


def _to_array(port: Port, value: object, device: _native.Device) -> Array | DeviceArray:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value, None if value.dtype.isnative else value.dtype.newbyteorder("="))
    if isinstance(value, DeviceArray):
        return value if value._device is device else value.numpy()
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value, device)
    if isinstance(value, list | tuple | int | float):
        return _from_numbers(port, value)
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise InputError(f"expected an array of {port.dtype}, but got {type(value).__name__}")
    return array


def convert(port: Port, value: object, device: _native.Device) -> Array | DeviceArray:
    """Gives `value` as an array of the input's type, on the host or on `device`."""
    try:
        array = _to_array(port, value, device)
    except (BufferError, TypeError, ValueError) as error:
        raise InputError(f"input {port.name!r}: {error}") from error
    if array.dtype != port.dtype:
        raise InputError(f"expected input {port.name!r} to be {port.dtype}, but got {array.dtype}")
    return array


def to_tensor(element_type: ElementType, array: Array | DeviceArray) -> HostTensor | _native.Buffer:
    return array._buffer if isinstance(array, DeviceArray) else element_type.to_tensor(array)


def check_shape(port: Port, shape: Sequence[int]) -> None:
    """The runtime checks this too, and the symbolic sizes, but not in NumPy's words."""
    if len(shape) != len(port.shape) or any(
        isinstance(expected, int) and expected != size for expected, size in zip(port.shape, shape)
    ):
        expected = ", ".join(map(str, port.shape)) + "," * (len(port.shape) == 1)
        raise InputError(
            f"expected input {port.name!r} to have shape ({expected}), but got {tuple(shape)}"
        ) from None
