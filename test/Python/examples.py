# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""The examples, on tiny models. scripts/test-wheel.sh runs them on the real ones, and on Ray."""

import json
import subprocess
import sys
from pathlib import Path

import decoders
import numpy as np
import onnx
from support import EXAMPLES

SPECIAL = ["<|im_start|>", "<|im_end|>"]
WORDS = [*SPECIAL, "?", "system", "user", "assistant", *"abcdefghijklmnopqrstuvw"]
flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
tokenizer = {
    "version": "1.0",
    "added_tokens": [
        {"id": index, "content": word, "special": True, **flags}
        for index, word in enumerate(SPECIAL)
    ],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "unk_token": "?", "vocab": {w: i for i, w in enumerate(WORDS)}},
}
Path("tokenizer.json").write_text(json.dumps(tokenizer))


def run(script, *words, text=None):
    command = [sys.executable, EXAMPLES / "python" / script, "--tokenizer=tokenizer.json", *words]
    return subprocess.check_output(command, input=text, text=True).splitlines()


def encode(text):
    return [WORDS.index(word) for word in text.split()]


table = decoders.WEIGHTS["embedding"]
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21]>
    encoder (int64[b,s] input_ids, int64[b,s] attention_mask, int64[b,s] token_type_ids)
        => (last_hidden_state) { last_hidden_state = Gather(table, input_ids) }""")
model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
onnx.save(model, "encoder.onnx")
query, *sentences = "a b c", "d", "c b a", "a e f g h"
sums = {text: table[encode(text)].sum(0) for text in [query, *sentences]}
units = {text: vector / np.linalg.norm(vector) for text, vector in sums.items()}
ranked = sorted(((units[text] @ units[query], text) for text in sentences), reverse=True)
assert run("embed.py", "--model=encoder.onnx", query, *sentences) == [
    f"{cosine:6.3f}  {text}" for cosine, text in ranked
]


def answer(history, message):
    """From the whole text, with no cache."""
    history += encode(f"<|im_start|> user {message} <|im_end|> <|im_start|> assistant")
    start = len(history)
    while len(history) < start + 4 and (token := decoders.predict("concat", history).argmax()) != 1:
        history.append(int(token))
    words = [WORDS[token] for token in history[start:] if token >= len(SPECIAL)]
    history += encode("<|im_end|>")
    return words


decoders.save("concat")
history = encode("<|im_start|> system ? ? a ? ? assistant ? ? ? ? ? ? <|im_end|>")
first, second = answer(history, "a b"), answer(history, "c")
lines = run("chat.py", "concat.onnx", "--max-tokens=4", text="a b\nc\n\na b\n")
assert first and [line.split() for line in lines] == [first, second, first], lines
