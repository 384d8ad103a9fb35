"""MiniLM, which embeds sentences."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download, list_repo_files
from onnxruntime.transformers.onnx_model import OnnxModel

from .building import quantize_to_int4
from .model import Feed, Model

MINILM = "Xenova/all-MiniLM-L6-v2"


def make_sentence(length: int, unmasked: int) -> Feed:
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, length))
    mask = (np.arange(length) < unmasked).astype(np.int64)[None]
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def prepare_minilm(path: Path, variant: str) -> list[Feed]:
    """Takes the published file, or else makes that variant from the float model."""
    published = f"onnx/model_{variant}.onnx"
    if published in list_repo_files(MINILM):
        shutil.copyfile(hf_hub_download(MINILM, published), path)
    else:
        print(f"{published} is not available; quantizing onnx/model.onnx")
        model = OnnxModel(quantize_to_int4(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))))
        if variant.endswith("f16"):
            model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
        onnx.save(model.model, path)
    return [make_sentence(128, 120), make_sentence(11, 11)]


MODELS = {
    "minilm_int8": Model(lambda path: prepare_minilm(path, "quantized"), 0.05),
    "minilm_int4": Model(lambda path: prepare_minilm(path, "q4"), 1e-4),
    "minilm_int4_f16": Model(lambda path: prepare_minilm(path, "q4f16"), 0.01),
}
