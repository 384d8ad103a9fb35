# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""examples/python/speak.py, on tiny models whose outputs' lengths come from their data."""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
from support import EXAMPLES


def speak(inputs, body, config, *words):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    constants = "<int64 zero = {0}, int64 one = {1}, float step = {0.01}>"
    onnx.save(onnx.parser.parse_model(f"{header} voice {inputs} {constants} {body}"), "voice.onnx")
    Path("config.json").write_text(json.dumps(config))
    flags = ["--model=voice.onnx", "--config=config.json", "--device=cpu"]
    subprocess.run([sys.executable, EXAMPLES / "python/speak.py", *flags, *words], check=True)
    with wave.open("speech.wav") as file:
        return file.getframerate(), np.frombuffer(file.readframes(1000), "<i2") / 32767


def ramp(ids, output):
    """A sample for each unit of the ids' sum."""
    return f"""total = ReduceSum<keepdims = 0>({ids}) counts = Range(zero, total, one)
               reals = Cast<to = 1>(counts) {output} = Mul(reals, step)"""


rate, samples = speak(
    "(int64[1,n] input, int64[1] input_lengths, float[3] scales) => (output)",
    f"{{ {ramp('input', 'output')} }}",
    {
        "phoneme_id_map": {"_": [1], "^": [2], "$": [3], "ə": [100], "h": [4]},
        "inference": {"noise_scale": 0.6, "length_scale": 1, "noise_w": 0.3},
        "audio": {"sample_rate": 16000},
    },
    "hə",
)
assert rate == 16000
np.testing.assert_allclose(samples, np.minimum(np.arange(112) / 100, 1), atol=1e-4)

np.repeat(np.arange(4, dtype=np.float32) / 8, 256).tofile("voice.bin")
rate, samples = speak(
    "(int64[1,n] input_ids, float[1,256] style, float[1] speed) => (waveform)",
    f"{{ {ramp('input_ids', 'ramp')} level = ReduceMax(style) waveform = Add(ramp, level) }}",
    {"model": {"vocab": {"$": 0, "ə": 5, "h": 4}}},
    "hə",
    "--kokoro=voice.bin",
)
assert rate == 24000
np.testing.assert_allclose(samples, np.arange(9) / 100 + 2 / 8, atol=1e-4)
