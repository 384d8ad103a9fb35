"""Element types: their names in NumPy and DLPack, and their packing."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Row-major bytes, as anything with the buffer protocol, and a shape.
HostTensor = tuple[Any, Sequence[int]]


class ElementType:
    def __init__(self, name: str, dlpack_code: int, bits: int) -> None:
        self.name = name
        self.dlpack_code = dlpack_code
        self.bits = bits

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.name in NUMPY_NAMES:
            return np.dtype(self.name)
        import ml_dtypes  # Slow to import, and few models need it.

        scalar: type[np.generic] = getattr(ml_dtypes, self.name)
        return np.dtype(scalar)

    def to_tensor(self, array: Array) -> HostTensor:
        """Copies only an array that is strided, or whose elements QDQ packs into bytes."""
        if self.bits >= 8:
            return array if array.flags.c_contiguous else array.copy(), array.shape
        codes = array.reshape(-1).view(np.uint8) & (2**self.bits - 1)
        step = 8 // self.bits
        packed = codes[::step].copy()
        for place in range(1, step):
            part = codes[place::step]
            packed[: part.size] |= part << (place * self.bits)
        return packed, array.shape

    def to_array(self, tensor: HostTensor) -> Array:
        data, shape = tensor
        if self.bits < 8:
            shifts = np.arange(0, 8, self.bits, dtype=np.uint8)
            data = (np.frombuffer(data, np.uint8)[:, None] >> shifts) & (2**self.bits - 1)
        return np.ndarray(shape, self.dtype, data)


_INT, _UINT, _FLOAT = 0, 1, 2

# In the order of QDQElementType.
TYPES = [
    ElementType("bool", 6, 8),
    *(
        ElementType(f"{name}{bits}", code, bits)
        for bits in (2, 4, 8, 16, 32, 64)
        for name, code in (("int", _INT), ("uint", _UINT))
    ),
    ElementType("float4_e2m1fn", 17, 4),
    ElementType("float8_e4m3fn", 10, 8),
    ElementType("float8_e4m3fnuz", 11, 8),
    ElementType("float8_e5m2", 12, 8),
    ElementType("float8_e5m2fnuz", 13, 8),
    ElementType("float8_e8m0fnu", 14, 8),
    ElementType("float16", _FLOAT, 16),
    ElementType("bfloat16", 4, 16),
    ElementType("float32", _FLOAT, 32),
    ElementType("float64", _FLOAT, 64),
]
NUMPY_NAMES = {
    each.name for each in TYPES if each.bits >= 8 and each.dlpack_code in (_INT, _UINT, _FLOAT)
} | {"bool"}
