#!/usr/bin/env python3
"""Speaks a sentence's phonemes with a Piper voice or with Kokoro, and writes a WAV file.

    python speak.py "həlˈoʊ wˈɜːld." -o hello.wav

The phonemes are in IPA, as `espeak-ng -q --ipa "Hello world."` prints them.

Needs: pip install huggingface_hub
"""

import argparse
import json
import sys
import wave
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import qdq
from numpy.typing import NDArray

PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_RATE = 24000

T = TypeVar("T")


def download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file))


def look_up(phonemes: str, table: dict[str, T]) -> list[T]:
    if unknown := sorted(set(phonemes) - table.keys()):
        sys.exit(f"error: the voice has no phoneme {', '.join(map(repr, unknown))}")
    return [table[phoneme] for phoneme in phonemes]


def speak_with_piper(args: argparse.Namespace) -> tuple[NDArray[Any], int]:
    path = args.config or (f"{args.model}.json" if args.model else None)
    config = json.loads(Path(path or download(PIPER, f"{PIPER_VOICE}.json")).read_bytes())
    # A sentence has a mark at each end, and a blank between its phonemes.
    ids = np.concatenate(look_up("_".join(f"^{args.phonemes}$"), config["phoneme_id_map"]))
    style = config["inference"]
    scales = [style["noise_scale"], style["length_scale"] / args.speed, style["noise_w"]]
    session = qdq.Session(args.model or download(PIPER, PIPER_VOICE), device=args.device)
    outputs = session.run(
        {
            "input": ids[None],
            "input_lengths": np.array([len(ids)]),
            "scales": np.array(scales, np.float32),
        }
    )
    return outputs["output"], config["audio"]["sample_rate"]


def speak_with_kokoro(args: argparse.Namespace) -> tuple[NDArray[Any], int]:
    tokenizer = json.loads(Path(args.config or download(KOKORO, "tokenizer.json")).read_bytes())
    ids = look_up(f"${args.phonemes}$", tokenizer["model"]["vocab"])
    # A voice has a style for each length of sentence.
    styles = np.fromfile(args.kokoro, np.float32).reshape(-1, 1, 256)
    if len(args.phonemes) >= len(styles):
        sys.exit(f"error: the voice takes at most {len(styles) - 1} phonemes")
    model = args.model or download(KOKORO, "onnx/model_quantized.onnx")
    outputs = qdq.Session(model, device=args.device).run(
        {
            "input_ids": np.array([ids]),
            "style": styles[len(args.phonemes)],
            "speed": np.array([args.speed], np.float32),
        }
    )
    return outputs["waveform"], KOKORO_RATE


def write_wav(path: str, samples: NDArray[Any], rate: int) -> None:
    with open(path, "wb") as stream, wave.open(stream, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(rate)
        file.writeframes(np.rint(samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("phonemes")
    parser.add_argument("-o", "--output", default="speech.wav", help="default: %(default)s")
    parser.add_argument("--speed", type=float, default=1, help="2 speaks twice as fast")
    parser.add_argument("--kokoro", metavar="VOICE", help="use Kokoro, with a voice's .bin file")
    parser.add_argument("--model", help="an ONNX file or a bundle (default: from Hugging Face)")
    parser.add_argument("--config", help="Piper's MODEL.json, or Kokoro's tokenizer.json")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    if not args.speed > 0:
        parser.error("--speed must be above 0")

    try:
        samples, rate = (speak_with_kokoro if args.kokoro else speak_with_piper)(args)
        write_wav(args.output, samples, rate)
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"{args.output}: {samples.size / rate:.2f} s at {rate} Hz")


if __name__ == "__main__":
    main()
