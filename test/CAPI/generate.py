# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %cc %examples/generate/generate.c -o generate
# RUN: env PYTHONPATH=%S/Inputs %python -B %s cpu gfx942
# UNSUPPORTED: sanitize
"""examples/generate gives NumPy's tokens, from one bundle for prompts of every length."""

import subprocess
import sys

import decoders


def compile_model(kind, *flags):
    subprocess.run(["qdq-compile", f"{kind}.onnx", "-o", "bundle", *flags], check=True)


def generate(prompt):
    command = ["./generate", "bundle", *map(str, [decoders.COUNT, *prompt])]
    return subprocess.run(command, capture_output=True, text=True)


def refuse(prompt, message):
    done = generate(prompt)
    assert done.returncode == 1 and message in done.stderr, done


for kind in decoders.MODELS:
    decoders.save(kind)
    for target in sys.argv[1:]:
        compile_model(kind, f"--target={target}", "--state=past*=present*")
        for prompt in decoders.PROMPTS:
            expected = decoders.generate(kind, prompt)
            assert expected != decoders.generate(kind, prompt, remembers=False)
            done = generate(prompt)
            assert list(map(int, done.stdout.split())) == expected, (kind, target, expected, done)

refuse([decoders.VOCABULARY], "an index is out of range")
refuse(["one"], "expected a number")
compile_model("recurrent", "--target=cpu")
refuse([1], "nothing feeds input 'past_hidden'")
