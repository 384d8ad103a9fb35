#!/usr/bin/env python3
"""Embeds sentences with MiniLM, and ranks the others by their likeness to the first.

    python embed.py "Where is my parcel?" "The package has not arrived" "I like soup"

Needs: pip install tokenizers
"""

import argparse
from collections.abc import Sequence

import numpy as np
import qdq
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256


class Embedder:
    """One compile serves every batch size and sentence length."""

    def __init__(
        self,
        model: str | None = None,
        tokenizer: str | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        model = model or hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx")
        self.session = qdq.Session(model, device=device, threads=threads)
        settings = Tokenizer.from_file(tokenizer or hf_hub_download(REPOSITORY, "tokenizer.json"))
        settings.padding = Padding()  # To the longest of a batch.
        settings.truncation = Truncation(MAX_TOKENS)
        self.tokenizer = settings.compile()

    def embed(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each sentence: the mean of its tokens' vectors."""
        texts = self.tokenizer.encode_batch(sentences)
        mask = np.array([text.attention_mask for text in texts])
        outputs = self.session.run(
            {
                "input_ids": np.array([text.ids for text in texts]),
                "token_type_ids": np.array([text.type_ids for text in texts]),
                "attention_mask": mask,
            }
        )
        sums = (outputs["last_hidden_state"] * mask[..., None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"an ONNX file or a bundle (default: from {REPOSITORY})")
    parser.add_argument("--tokenizer", help="its tokenizer.json")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    add_model_arguments(parser)
    args = parser.parse_args()

    vectors = Embedder(args.model, args.tokenizer).embed([args.query, *args.sentences])
    for cosine, sentence in sorted(zip(vectors[1:] @ vectors[0], args.sentences), reverse=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
