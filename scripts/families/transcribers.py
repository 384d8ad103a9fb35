"""Whisper's encoder and its merged decoder, which turn speech into tokens."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import oracle
from huggingface_hub import hf_hub_download

from .model import Array, Feed, Model

WHISPER = "Xenova/whisper-tiny"
ENCODER, DECODER = "encoder_model_quantized", "decoder_model_merged_quantized"
# Start of transcript, English, transcribe, no timestamps.
PROMPT = [50258, 50259, 50359, 50363]


def fetch(name: str) -> str:
    return str(hf_hub_download(WHISPER, f"onnx/{name}.onnx"))


def make_spectrogram(frames: int) -> Feed:
    """Smooth noise in the range of a log-mel spectrogram."""
    noise = np.random.default_rng(0).normal(size=(1, 80, frames + 8))
    smooth = np.lib.stride_tricks.sliding_window_view(noise, 9, axis=2).mean(-1)
    return {"input_features": (smooth + np.linspace(0.5, -0.5, 80)[:, None]).astype(np.float32)}


def prepare_encoder(path: Path) -> list[Feed]:
    """It adds 1,500 positions to half its frames, so it takes only these two lengths."""
    shutil.copyfile(fetch(ENCODER), path)
    return [make_spectrogram(3000), make_spectrogram(2999)]


def prepare_decoder(path: Path) -> list[Feed]:
    """A step with the cache and the prompt before it, over 30 seconds and over one."""
    shutil.copyfile(fetch(DECODER), path)
    model = onnx.load(path)
    caches = [value.name for value in model.graph.input if value.name.startswith("past")]
    encoded = oracle.run(onnx.load(fetch(ENCODER)), make_spectrogram(3000))[0]

    def make_feed(tokens: Array, states: Array, past: list[Array]) -> Feed:
        feed = {"input_ids": tokens, "encoder_hidden_states": states}
        return feed | dict(zip(caches, past)) | {"use_cache_branch": np.array([past[0].size > 0])}

    feeds = []
    for tokens, states in (PROMPT, encoded), (PROMPT[:1], encoded[:, :50]):
        empty = [np.zeros((1, 6, 0, 64), np.float32)] * len(caches)
        prompt = make_feed(np.array([tokens]), states, empty)
        logits, *present = oracle.run(model, prompt)
        feeds += [make_feed(logits[:, -1:].argmax(-1), states, present), prompt]
    return feeds


MODELS = {
    "whisper_encoder_int8": Model(prepare_encoder, 0.05),
    "whisper_decoder_int8": Model(prepare_decoder, 0.05),
}
