# RUN: %python %s %t
"""Compares DFT with NumPy at lengths that take each of the algorithms, from one bundle for all
batch sizes. ONNX Runtime is too far from the exact result to judge these."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)


def as_pairs(x):
    return np.stack([x.real, x.imag], -1)


# The node, and what it gives for a complex signal. 67 is prime, and 4,160 takes three stages.
CASES = [
    ("DFT(pairs)", lambda x: as_pairs(np.fft.fft(x))),
    ("DFT<inverse = 1>(pairs, n67)", lambda x: as_pairs(np.fft.ifft(x, 67))),
    ("DFT<onesided = 1>(real, n4160)", lambda x: as_pairs(np.fft.rfft(x.real, 4160))),
    ("DFT<onesided = 1, inverse = 1>(pairs, n9)", lambda x: np.fft.irfft(x, 9)[..., None]),
    ("DFT<onesided = 1, inverse = 1>(pairs)", lambda x: np.fft.irfft(x)[..., None]),
]
outputs = [f"y{index}" for index in range(len(CASES))]
nodes = "\n".join(f"{name} = {node}" for name, (node, _) in zip(outputs, CASES))
model = f"""<ir_version: 10, opset_import: ["": 21]>
    fourier (float[batch,100,2] pairs, float[batch,100,1] real) => ({", ".join(outputs)})
    <int64 n9 = {{9}}, int64 n67 = {{67}}, int64 n4160 = {{4160}}> {{ {nodes} }}"""
onnx.save(onnx.parser.parse_model(model), folder / "model.onnx")
bundle = folder / "bundle"
subprocess.run(["qdq-compile", folder / "model.onnx", "--target=cpu", "-o", bundle], check=True)

for batch in 1, 3:
    pairs = np.random.default_rng(batch).normal(size=(batch, 100, 2)).astype(np.float32)
    np.save(folder / "pairs.npy", pairs)
    np.save(folder / "real.npy", pairs[..., :1])
    inputs = [f"--input={folder}/{name}.npy" for name in ("pairs", "real")]
    subprocess.run(["qdq-run", bundle, *inputs, f"--output-dir={folder}"], check=True)
    for index, (node, transform) in enumerate(CASES):
        want = transform(pairs @ np.array([1, 1j]))
        got = np.load(folder / f"output_{index}.npy")
        np.testing.assert_allclose(got, want, atol=2e-6 * np.abs(want).max(), err_msg=node)

    # The phase of the first bin is 0 or pi, and never -pi.
    first = np.load(folder / "output_2.npy")[:, 0]
    assert np.all(first[:, 0] * first[:, 1] < 0), first
