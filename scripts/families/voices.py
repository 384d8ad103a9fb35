"""Kokoro and Piper, which turn phonemes into speech."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from onnxruntime import quantization

from .model import Array, Feed, Model

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# "The quick brown fox jumps over the lazy dog.", "Hello there." and "Hi"
SENTENCES = ["ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.", "həlˈoʊ ðˈɛɹ.", "hˈaɪ"]
# How far two right waveforms may be out of step, in stretches: three of Kokoro's frames.
MAX_SHIFT = 7


def measure_levels(wave: Array) -> Array:
    """In dB, for 16 bands of each stretch of 1,408 samples, 256 apart."""
    frames = sliding_window_view(wave.ravel(), 512)[::128]
    powers = np.abs(np.fft.rfft(frames * np.hanning(512))[:, :256]) ** 2
    stretches = sliding_window_view(powers.reshape(-1, 16, 16).sum(2), 8, axis=0)[::2]
    return np.asarray(10 * np.log10(stretches.sum(2) + 1e-6))


def level_error(got: Array, want: Array) -> float:
    """The mean difference in dB between two spectrograms, once they are aligned in time.

    One code that rounds the other way moves a voice's pitch a little, and from there on its phase.
    It may also lengthen a phoneme by a frame. So two right waveforms can be as far apart as they
    are large.
    """
    if abs(got.size - want.size) > want.size / 10:
        return np.inf
    ours, theirs = measure_levels(got), measure_levels(want)
    # Dynamic time warping. A step along both counts twice, so all paths have the same weight.
    totals = np.full((len(ours) + 1, len(theirs) + 1), np.inf)
    totals[0, 0] = 0
    for (i, j), cost in np.ndenumerate(np.abs(ours[:, None] - theirs).mean(2)):
        if abs(i - j) <= max(abs(len(ours) - len(theirs)), MAX_SHIFT):
            before = min(totals[i, j] + cost, totals[i, j + 1], totals[i + 1, j])
            totals[i + 1, j + 1] = before + cost
    return float(totals[-1, -1] / (len(ours) + len(theirs)))


def prepare_kokoro(path: Path) -> list[Feed]:
    """The style, which picks the voice, is made up."""
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model_quantized.onnx"), path)
    tokenizer = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_bytes())
    ids = tokenizer["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return [
        {
            "input_ids": np.array([[ids[phoneme] for phoneme in f"${sentence}$"]]),
            "style": style,
            "speed": np.array([speed], np.float32),
        }
        # The last is hurried, so that the emulator and the reference have little to do.
        for sentence, speed in zip(SENTENCES, [1, 1, 8])
    ]


def prepare_piper(path: Path, quantized: bool) -> list[Feed]:
    """Both noises are scaled to zero, since no two runtimes draw the same numbers."""
    published = hf_hub_download(PIPER, PIPER_VOICE)
    if quantized:
        # ONNX Runtime's ConvInteger is fastest with unsigned weights.
        quantization.quantize_dynamic(published, path, weight_type=quantization.QuantType.QUInt8)
    else:
        shutil.copyfile(published, path)
    config = shutil.copyfile(hf_hub_download(PIPER, f"{PIPER_VOICE}.json"), f"{path}.json")
    ids = json.loads(Path(config).read_bytes())["phoneme_id_map"]
    feeds = []
    for sentence, duration in zip(SENTENCES, [1, 1, 0.25]):
        phonemes = [number for phoneme in "_".join(f"^{sentence}$") for number in ids[phoneme]]
        feeds.append(
            {
                "input": np.array([phonemes]),
                "input_lengths": np.array([len(phonemes)]),
                "scales": np.array([0, duration, 0], np.float32),
            }
        )
    return feeds


MODELS = {
    "kokoro_int8": Model(prepare_kokoro, 3, level_error),
    "piper_f32": Model(lambda path: prepare_piper(path, quantized=False), 1e-4),
    "piper_int8": Model(lambda path: prepare_piper(path, quantized=True), 3, level_error),
}
