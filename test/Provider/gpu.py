# REQUIRES: emulator
# RUN: env QDQ_PROVIDER_TARGET=gfx942 %python %s
# RUN: env --unset=HIP_VISIBLE_DEVICES LD_LIBRARY_PATH=%stand_in_hip6 %python %s
"""With a GPU, emulated or behind a stand-in for HIP, tensors live in the GPU's memory."""

import numpy as np
import onnxruntime as ort
from hosting import NAME, compare, fails, load, parse, random

[device] = [each for each in ort.get_ep_devices() if each.ep_name == NAME]
assert device.ep_metadata["target"].startswith("gfx942"), device.ep_metadata
GPU = {"device_type": "gpu", "device_id": 0, "vendor_id": 0x1002}

MIXED = parse("""(float[n,2,2] x) => (float[n] y) {
  a = Tanh(x)  b = Det(a)  c = Einsum<equation = "nij->n">(x)  d = Cos(x)  e = Det(d)
  y = Sum(b, c, e) }""")
session = load(MIXED, falls_back=True)
assert [target[:6] for *_, target in session.parts] == ["gfx942"] * 2, session.parts
# ONNX Runtime packs the tensors of a repeated run into one block.
for n in 3, 3, 3, 0, 70:
    compare(session, MIXED, x=random(n, 2, 2))

# One run's output is the next one's input, and never comes to the host.
GROW = parse("""(float[n] past, float[1] x) => (float[m] present) {
  present = Concat<axis = 0>(past, x) }""")
session = load(GROW)
state = ort.OrtValue.ortvalue_from_numpy(np.zeros(1, np.float32), **GPU)
for step in 1, 2, 3:
    binding = session.io_binding()
    binding.bind_ortvalue_input("past", state)
    binding.bind_cpu_input("x", np.full(1, step, np.float32))
    state = ort.OrtValue.ortvalue_from_shape_and_type([step + 1], np.float32, **GPU)
    binding.bind_ortvalue_output("present", state)
    session.run_with_iobinding(binding)
assert state.device_name() != "cpu" and state.numpy().tolist() == [0, 1, 2, 3]

with fails("keeps its tensors on a gfx942"):
    load(GROW, device="cpu")
