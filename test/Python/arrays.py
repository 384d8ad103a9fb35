# RUN: %python %s cpu
# RUN: env LD_LIBRARY_PATH=%stand_in_hip6 %python %s hip
"""Every element type goes in and comes out, as NumPy's arrays and through DLPack."""

import gc
import pickle
import sys

import ml_dtypes
import numpy as np
import qdq
from numpy.testing import assert_array_equal
from support import ADD, raises

DEVICE = sys.argv[1]
FLOATS = {
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
TYPES = [(name, "", np.dtype(kind)) for name, kind in [("i1", bool), *FLOATS.items()]] + [
    (f"i{bits}", f', qdq.signedness = "{sign}"', np.dtype(f"{prefix}int{bits}"))
    for bits in (2, 4, 8, 16, 32, 64)
    for prefix, sign in (("", "signed"), ("u", "unsigned"))
]
types = [f"tensor<3x5x{name}>" for name, _, _ in TYPES]
ports = [f'{t} {{qdq.name = "{dtype}"{sign}}}' for t, (_, sign, dtype) in zip(types, TYPES)]
identity = f"""
func.func @main({", ".join(f"%{i}: {port}" for i, port in enumerate(ports))})
    -> ({", ".join(ports)}) {{
  return {", ".join(f"%{i}" for i in range(len(ports)))} : {", ".join(types)}
}}"""


class Foreign:
    """Another library's tensor, which speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def make_array(dtype):
    """It is strided, and has an odd number of elements."""
    values = np.random.default_rng(0).integers(-8, 8, (5, 6))
    return (2.0 ** (values % 3) if "float" in dtype.name else values).astype(dtype)[:, ::-2].T


def check(outputs):
    for name, array in arrays.items():
        assert outputs[name].dtype == array.dtype
        assert np.asarray(outputs[name]).tolist() == array.tolist(), name


session = qdq.Session(identity.encode(), device=DEVICE)
arrays = {dtype.name: make_array(dtype) for _, _, dtype in TYPES}
assert [port.dtype.name for port in session.inputs] == list(arrays)
check(session.run(arrays))
resident = session.run(arrays, on_device=True)
check(resident)
check(session.run(resident))
check(pickle.loads(pickle.dumps(resident)))
packed = {"int2", "uint2", "int4", "uint4", "float4_e2m1fn"}
check(session.run(arrays | {name: Foreign(resident[name]) for name in resident.keys() - packed}))
check(session.run(arrays | {"int16": Foreign(arrays["int16"])}))
check(session.run(arrays | {"int32": arrays["int32"].astype(">i4")}))
with raises(BufferError, "int4 is packed"):
    resident["int4"].__dlpack__()
with raises(qdq.InputError, "expected values that fit uint8"):
    session.run(arrays | {"uint8": [[256] * 5] * 3})

result = resident["float32"]
if DEVICE == "hip":
    assert result.device == "hip:0" and result.__dlpack_device__() == (10, 0)
    assert_array_equal(np.from_dlpack(result, device="cpu"), arrays["float32"])
    sys.exit()

# The views share memory, which outlives the session.
view = np.from_dlpack(result)
assert np.shares_memory(view, np.asarray(result))
del session, resident, result
gc.collect()
assert_array_equal(view, arrays["float32"])

# Results are writable, and a later run leaves them alone. An input need not be aligned.
session = qdq.Session(ADD)
x = np.frombuffer(b"?" + np.float32([1, 2]).tobytes(), np.float32, offset=1).reshape(1, 2)
first = session.run({"x": x, "total": [0, 0]})["y"]
first += 1
assert_array_equal(session.run({"x": first, "total": [0, 0]})["y"], [[6, 10]])
assert_array_equal(first, [[3, 5]])

# Any byte but zero is true.
session = qdq.Session(
    b"""
func.func @main(%x: tensor<4xi1> {qdq.name = "x"}) -> (tensor<4xi8> {qdq.name = "y"}) {
  %y = arith.extui %x : tensor<4xi1> to tensor<4xi8>
  return %y : tensor<4xi8>
}""",
    device="cpu",
)
assert_array_equal(session.run({"x": np.uint8([0, 1, 2, 128]).view(bool)})["y"], [0, 1, 1, 1])
