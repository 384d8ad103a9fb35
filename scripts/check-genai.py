#!/usr/bin/env python3
"""Checks that onnxruntime-genai generates the same tokens with the provider as without.

The decoder must use GroupQueryAttention. Its genai_config.json is written from the graph, once
with a cache that grows and once with one that is updated in place.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime_genai as genai
import qdq.provider

COUNT = 64


def describe(path: Path, vocabulary: int) -> dict[str, Any]:
    graph = onnx.load(path, load_external_data=False).graph
    layers = [node for node in graph.node if node.op_type == "GroupQueryAttention"]
    first = layers[0]
    heads = {attribute.name: attribute.i for attribute in first.attribute}
    past = next(value for value in graph.input if value.name == first.input[3])
    width = past.type.tensor_type.shape.dim[3].dim_value

    def name_caches(role: str, names: list[str]) -> dict[str, str]:
        patterns = (re.sub(r"\d+", "%d", name, count=1) for name in names)
        return dict(zip([f"{role}_key_names", f"{role}_value_names"], patterns))

    decoder = {
        "filename": path.name,
        "head_size": width,
        "hidden_size": width * heads["num_heads"],
        "num_attention_heads": heads["num_heads"],
        "num_key_value_heads": heads["kv_num_heads"],
        "num_hidden_layers": len(layers),
        "inputs": name_caches("past", first.input[3:5]),
        "outputs": name_caches("present", first.output[1:3]),
    }
    tokens = {"vocab_size": vocabulary, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    return {"type": "llama", "context_length": 2048, "decoder": decoder} | tokens


def generate(folder: Path, prompt: list[int], provider: str | None) -> list[list[int]]:
    config = genai.Config(str(folder))
    config.clear_providers()
    if provider:
        config.append_provider(provider)
        options = {"log_severity_level": 1, "session.disable_cpu_ep_fallback": "1"}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    model = genai.Model(config)
    texts = []
    for is_shared in False, True:
        parameters = genai.GeneratorParams(model)
        length = len(prompt) + COUNT
        parameters.set_search_options(
            min_length=length, max_length=length, past_present_share_buffer=is_shared
        )
        generator = genai.Generator(model, parameters)
        generator.append_tokens(np.array(prompt, np.int32))
        while not generator.is_done():
            generator.generate_next_token()
        texts.append(generator.get_sequence(0).tolist()[len(prompt) :])
    return texts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--vocabulary", type=int, required=True, help="the number of logits")
    parser.add_argument("--prompt", type=int, nargs="+", required=True, help="token ids")
    args = parser.parse_args()

    name = qdq.provider.get_ep_name()
    genai.register_execution_provider_library(name, qdq.provider.get_library_path())
    with tempfile.TemporaryDirectory(dir=args.model.parent) as scratch:
        folder = Path(scratch)
        # ONNX Runtime refuses external data behind a symbolic link.
        for file in args.model.parent.glob(f"{args.model.name}*"):
            (folder / file.name).hardlink_to(file)
        config = {"model": describe(args.model, args.vocabulary), "search": {}}
        (folder / "genai_config.json").write_text(json.dumps(config))
        texts = generate(folder, args.prompt, None) + generate(folder, args.prompt, name)

    print(*texts, sep="\n")
    passed = all(text == texts[0] and len(text) == COUNT for text in texts)
    print(f"the same {COUNT} tokens" if passed else "error: the tokens differ")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
