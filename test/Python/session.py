# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Compiling and running, with each option and each mistake."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import qdq
from numpy.testing import assert_allclose, assert_array_equal
from support import ADD, DIGITS, raises

x, total = np.float32([[1, 2], [3, 4], [5, 6]]), np.float32([10, 20])
inputs = {"x": x, "total": total}


def check(session):
    outputs = session.run(inputs)
    assert list(outputs) == ["y", "sum"]
    assert_array_equal(outputs["y"], 2 * x)
    assert_array_equal(outputs["sum"], [19, 32])


session = qdq.Session(ADD, threads=1)
assert session.device == "cpu" and session.target.startswith("cpu:")
assert session.inputs[0] == ("x", np.float32, ("x:0", 2), False)
assert [port.shape for port in session.outputs] == [("x:0", 2), (2,)]
check(session)
assert list(session.run(inputs, ["sum"])) == ["sum"]
assert list(session.run(inputs, iter(["sum"]))) == ["sum"]
assert session.run({"x": x[:0], "total": total})["y"].shape == (0, 2)
assert_array_equal(session.run({"x": [[1, 2]], "total": (0.5, 1)})["sum"], [1.5, 3])

for given, text in [
    ([x, total], "expected a dict of the inputs 'x', 'total', but got list"),
    ({"x": x}, "input 'total' is missing"),
    (inputs | {"z": x}, "the model has no input 'z'; it has 'x', 'total'"),
    (inputs | {"x": x.astype(float)}, "expected input 'x' to be float32, but got float64"),
    (inputs | {"x": x.T}, "expected input 'x' to have shape (x:0, 2), but got (2, 3)"),
    (inputs | {"total": x}, "expected input 'total' to have shape (2,), but got (3, 2)"),
    (inputs | {"x": [[1e300, 0]]}, "input 'x': expected values that fit float32"),
    (inputs | {"x": None}, "input 'x': expected an array of float32, but got NoneType"),
    (inputs | {"x": [[1], [2, 3]]}, "input 'x': "),
]:
    with raises(qdq.InputError, text):
        session.run(given)
with raises(qdq.InputError, "the model has no output 'z'; it has 'y', 'sum'"):
    session.run(inputs, ["z"])
check(session)

# The report and the profile are data.
assert session.report["nodes"]
assert [len(kernel["nodes"]) for kernel in session.profile(inputs)["kernels"]] == [1, 1]
assert isinstance(session.benchmark(inputs), float)
with raises(qdq.Error, "needs the emulator"):
    session.profile(inputs, sample=1)
assert "agree with the reference" in session.verify(inputs, exact=True)
with raises(qdq.Error, "differ from the reference"):
    session.verify(inputs, against=ADD.replace(b"arith.addf %x", b"arith.mulf %x"))
check(qdq.Session(ADD, device="reference"))
check(qdq.Session(ADD, device="cpu", precision="bf16"))

# A bundle, on the emulator.
with warnings.catch_warnings(record=True) as caught:
    bundle = qdq.compile(
        ADD, "bundle", target="gfx942", dims={"x:0": (1, 3)}, int8_activations=True
    )
    qdq.compile(
        Path(__file__).parents[1] / "Inputs/ignored-schedule.mlir", "warned", target="gfx942"
    )
assert [(each.category, each.filename) for each in caught] == [(qdq.CompileWarning, __file__)]
emulated = qdq.Session(Path("bundle"))
assert (emulated.device, emulated.target) == ("emulator", "gfx942")
check(emulated)
assert emulated.profile(inputs)["launches"][0]["instructions"]["total"] > 0
with raises(qdq.InputError, "to be from 1 to 3, but got 4"):
    emulated.run(inputs | {"x": np.ones((4, 2), np.float32)})
with raises(qdq.Error, "the emulator cannot tell how long"):
    emulated.benchmark(inputs)
limited = qdq.Session(bundle, instruction_limit=2)
with raises(qdq.Error, "instructions"):
    check(limited)
with raises(qdq.Error, "instructions"):
    limited.verify(inputs, against=ADD)

# A sample runs one of the workgroups that many rows take.
many = inputs | {"x": np.ones((20000, 2), np.float32)}
emulated = qdq.Session(ADD, target="gfx942")
whole, sampled = (emulated.profile(many, sample=count)["launches"][0] for count in (None, 1))
assert whole["emulated_workgroups"] > sampled["emulated_workgroups"] == 1
assert whole["instructions"] == sampled["instructions"]

for kind, text, model, options in [
    (qdq.Error, "absent.onnx", "absent.onnx", {}),
    (qdq.Error, "gfx1", ADD, {"target": "gfx1"}),
    (qdq.Error, "<memory>:1:1: ", b"nonsense", {}),
    (qdq.Error, "a bundle is already compiled", "bundle", {"strip": True}),
    (qdq.Error, "built for gfx942, not for cpu", "bundle", {"target": "cpu"}),
    (qdq.Error, "'precision' to be f16 or bf16, but got 'f8'", ADD, {"precision": "f8"}),
    (qdq.Error, "tuning needs a GPU or the CPU", ADD, {"target": "gfx942", "tune": True}),
    (qdq.Error, "give its --tune to qdq.compile", "bundle", {"tune": True}),
    (TypeError, "unknown option 'dim'", ADD, {"dim": {}}),
    (TypeError, "option dims: ", ADD, {"dims": {"x:0": 1.5}}),
    (TypeError, "expected a path, bytes or an onnx.ModelProto", 7, {}),
    (ValueError, "expected device to be", ADD, {"device": "cuda"}),
    (ValueError, "expected threads to be a count, but got 1.5", ADD, {"threads": 1.5}),
    (ValueError, "the emulator needs a chip", ADD, {"device": "emulator"}),
    (ValueError, "null character", "a\0b", {}),
]:
    with raises(kind, text):
        qdq.Session(model, **options)

# Another function of the module.
both = ADD + ADD.replace(b"@main", b"@square").replace(b"addf %x", b"mulf %x")
check(qdq.Session(both))
assert_array_equal(qdq.Session(both, entry="square").run(inputs)["y"], x * x)
with raises(qdq.Error, "has no function @cube"):
    qdq.Session(both, entry="cube")

# A quantized model, through the cache.
images = np.load(DIGITS.with_name("images.npy"))
model = onnx.load(DIGITS)
tuned = qdq.Session(DIGITS, threads=1, dims={"batch": 10}, tune=True, cache="tuned")
assert list(tuned.run({tuned.inputs[0].name: images})["digits"]) == list(range(10))
assert any(b"1 thread of the CPU" in path.read_bytes() for path in Path("tuned/compiled").iterdir())
name = model.graph.input[0].name
options = {"shapes": {name: images.shape}, "report": ["json", "table"], "cache": "cache"}
first, second = qdq.Session(model, **options), qdq.Session(model, **options)
assert not first.bundle.is_from_cache and second.bundle.is_from_cache
assert first.report == second.report and "Conv" in second.bundle.format_report("table")
outputs = second.run({name: images})
assert_array_equal(outputs["digits"], range(10))
assert_allclose(outputs["logits"], np.load(DIGITS.with_name("logits.npy")), atol=1e-4)
