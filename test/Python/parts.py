# RUN: %python %s
"""Cuts and constants, a bundle for several targets, and the seed."""

import pickle

import numpy as np
import onnx
import qdq

model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
noisy (float[2,2] x, int64[1] axes) => (float[2] y) {
  total = ReduceSum<keepdims = 0>(x, axes)
  noise = RandomNormalLike(total)
  y = Add(total, noise)
}""")
inputs = {"x": [[1, 2], [3, 4]]}

cut = qdq.Session(model, device="cpu", outputs="total", constants={"axes": np.array([1])})
assert cut.run(inputs)["total"].tolist() == [3, 7]
assert "agree" in cut.verify(inputs)

bundle = qdq.compile(model, target="gfx1100,cpu:portable", constants={"axes": [0]})
bundle = pickle.loads(pickle.dumps(bundle))
assert bundle.target == "gfx1100,cpu:portable"
session = qdq.Session(bundle, device="cpu")
assert session.target == "cpu:portable"

first, second = (session.run(inputs)["y"] for _ in range(2))
assert not np.any(first == second)
session.set_seed(1)
assert not np.any(session.run(inputs)["y"] == first)
session.set_seed(0)
assert np.all(session.run(inputs)["y"] == first)

emulated = qdq.Session(bundle, device="emulator")
assert emulated.target == "gfx1100"
np.testing.assert_allclose(emulated.run(inputs)["y"], first, atol=1e-5)
