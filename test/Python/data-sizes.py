# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""One session gives outputs of whatever size the data decides."""

import numpy as np
import onnx
import qdq
from numpy.testing import assert_array_equal
from support import raises

model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
  g (float[n,2] x, bool[n] keep) => (float[kept,2] y, float[n,2] early) {
    early = Neg(x)  rows = Compress<axis = 0>(early, keep)  y = Abs(rows) }""")
onnx.save(model, "model.onnx")
x = np.arange(600, dtype=np.float32).reshape(300, 2)


def run(session, count, **options):
    return session.run({"x": x, "keep": np.arange(300) < count}, **options)


for device in {"device": "cpu"}, {"device": "emulator", "target": "gfx1100"}:
    session = qdq.Session("model.onnx", dims={"kept": (0, 200)}, **device)
    for count in 3, 0, 200, 1:
        outputs = run(session, count)
        assert_array_equal(outputs["y"], x[:count], strict=True)
        assert_array_equal(outputs["early"], -x)
        with raises(qdq.Error, "expected dimension 'kept' to be at most 200"):
            run(session, 201)
    for count in 0, 100:
        assert_array_equal(np.asarray(run(session, count, on_device=True)["y"]), x[:count])

assert_array_equal(run(qdq.Session("model.onnx", device="reference"), 2)["y"], x[:2])
