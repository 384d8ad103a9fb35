#!/usr/bin/env python3
"""Chats with SmolLM2. Each line of standard input is a message, and an empty one starts afresh.

    python chat.py models/smollm2_int4/model.onnx

The session keeps the KV cache, so a message costs only its own tokens and those of its answer.

Needs: pip install tokenizers
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
import qdq
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
START, END = "<|im_start|>", "<|im_end|>"
# As in the model's chat template.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Chat:
    def __init__(self, model: str, tokenizer: str, context: int) -> None:
        self.session = qdq.Session(model, state="past*=present*")
        self.tokenizer = Tokenizer.from_file(tokenizer).compile()
        self.end = self.tokenizer.token_to_id(END)
        self.context = context
        self.reset()

    def reset(self) -> None:
        self.session.reset()
        self.length = 0  # The tokens in the cache.
        self.unread = self.encode(f"{START}system\n{SYSTEM}{END}\n")

    def encode(self, text: str, is_plain: bool = False) -> list[int]:
        """In plain text, the name of a special token is only text."""
        encoding = self.tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=is_plain
        )
        return list(encoding.ids)

    def predict(self) -> int:
        """Feeds the unread tokens, and gives the likeliest next one."""
        total = self.length + len(self.unread)
        inputs = {
            "input_ids": np.array([self.unread]),
            "attention_mask": np.ones((1, total), np.int64),
        }
        if any(port.name == "position_ids" for port in self.session.inputs):
            inputs["position_ids"] = np.arange(self.length, total)[None]
        logits = self.session.run(inputs)["logits"]
        self.length, self.unread = total, []
        return int(logits[0, -1].argmax())

    def answer(self, message: str, max_tokens: int) -> Iterator[str]:
        self.unread += self.encode(f"{START}user\n") + self.encode(message, is_plain=True)
        self.unread += self.encode(f"{END}\n{START}assistant\n")
        if self.length + len(self.unread) + max_tokens > self.context:
            self.reset()
            yield "[That is more than the context holds; starting afresh.]"
            return
        stream = self.tokenizer.decode_stream()
        for _ in range(max_tokens):
            token = self.predict()
            if token == self.end:
                break
            self.unread = [token]
            # A character may take several tokens.
            yield stream.step(token) or ""
        self.unread += self.encode(f"{END}\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a decoder with a KV cache: an ONNX file or a bundle")
    parser.add_argument("--tokenizer", help=f"its tokenizer.json (default: from {REPOSITORY})")
    parser.add_argument("--max-tokens", type=int, default=256, help="of one answer")
    parser.add_argument("--context", type=int, default=2048, help="the tokens that a chat may have")
    args = parser.parse_args()

    tokenizer = args.tokenizer or hf_hub_download(REPOSITORY, "tokenizer.json")
    chat = Chat(args.model, tokenizer, args.context)
    while True:
        try:
            message = input("> " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        if not message:
            chat.reset()
            continue
        for text in chat.answer(message, args.max_tokens):
            print(text, end="", flush=True)
        print()


if __name__ == "__main__":
    main()
