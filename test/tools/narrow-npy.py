# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""The types of ml_dtypes, as numpy.save writes them, are never misread in silence."""

import subprocess

import ml_dtypes as ml
import numpy as np
import onnx
from onnx import helper

VALUES = [1, -2]


def run(saved, declared):
    """Gives the status and the text of a run on a file of `saved`, for an input of `declared`."""
    np.save("x.npy", np.array(VALUES).astype(saved))
    code = helper.np_dtype_to_tensor_dtype(np.dtype(declared))
    port = helper.make_tensor_value_info("x", code, [2])
    graph = helper.make_graph([], "g", [port], [port])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), "m.onnx")
    command = ["qdq-run", "m.onnx", "--device=reference", "--input=x.npy"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


# These files name their type, or have a width that only one type has.
for saved, declared in (
    (ml.float8_e5m2, ml.float8_e5m2),
    (ml.float8_e5m2, ml.float8_e4m3fn),
    (np.float32, ml.float8_e4m3fnuz),
    (ml.bfloat16, ml.bfloat16),
):
    status, text = run(saved, declared)
    assert status == 0 and f"= {VALUES}" in text and "warning" not in text, text

# These do not, so the run says what it takes them for.
for kind, name in (
    (ml.float8_e4m3fn, "f8E4M3FN"),
    (ml.float8_e5m2fnuz, "f8E5M2FNUZ"),
    (ml.float4_e2m1fn, "f4E2M1FN"),
    (ml.int4, "i4"),
):
    status, text = run(kind, kind)
    assert status == 0 and f"= {VALUES}" in text and f"is read as {name};" in text, text

# These show that they are of another type.
for saved, declared, message in (
    (ml.float8_e4m3fn, ml.float8_e5m2, "which NumPy saves as '<f1'"),
    (ml.float8_e4m3fn, ml.int4, "element 0 is the byte 0x38"),
    (ml.float8_e4m3fnuz, ml.uint4, "holds another type"),
    (ml.float8_e5m2fnuz, ml.float4_e2m1fn, "holds another type"),
    (ml.bfloat16, ml.float8_e4m3fn, "dtype is '<V2'"),
):
    status, text = run(saved, declared)
    assert status == 1 and message in text, text
