"""Checks an installed wheel, from the project's root. Each argument names a function here."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import qdq

DIGITS = Path("examples/digits")
MINILM = "--model=minilm_int8/model.onnx", "--tokenizer=minilm_int8/tokenizer.json"


def call(*command, text=None):
    return subprocess.check_output(command, input=text, text=True)


def classify():
    for target in "cpu", "gfx942":
        session = qdq.Session(DIGITS / "model.onnx", target=target, dims={"batch": 10}, cache=False)
        outputs = session.run({"images": np.load(DIGITS / "images.npy")})
        assert outputs["digits"].tolist() == list(range(10))


def installed():
    """The package and the tools work, and what they load shows no symbol of LLVM's."""
    classify()
    with tempfile.TemporaryDirectory() as folder:
        text = call("qdq-translate", DIGITS / "model.onnx", "--dim=batch=10")
        text = call("qdq-opt", "--qdq-optimize", text=text)
        call("qdq-compile", "-", "--target=gfx1100", "-o", folder, text=text)
        text = call("qdq-run", folder, f"--input={DIGITS}/images.npy")
        assert str(list(range(10))) in text
    for name in "libQDQ.so.0", "libQDQCompiler.so", "libQDQ-emulator.so":
        library = ctypes.CDLL(Path(qdq.__file__).parent / "lib" / name)
        assert not hasattr(library, "LLVMContextCreate") and not hasattr(library, "_ZN4llvm4errsEv")


def provider():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from qdq.provider import get_ep_name, get_library_path

    onnxruntime.register_execution_provider_library("qdq", get_library_path())
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(
        DIGITS / "model.onnx", settings, [get_ep_name()], enable_fallback=False
    )
    (digits,) = session.run(["digits"], {"images": np.load(DIGITS / "images.npy")})
    assert digits.tolist() == list(range(10))


def alone():
    """It is small, and the system has nothing to lend it."""
    (wheel,) = Path().glob("qdq-*.whl")
    print(f"{wheel} has {wheel.stat().st_size / 1e6:.1f} MB")
    assert wheel.stat().st_size < 100e6
    for word in "LLVM", "MLIR", "onnx", "protobuf":
        assert not list(Path("/usr/lib").rglob(f"lib{word}*"))


def neighbours():
    """It compiles after, and before, packages that have their own LLVM and MLIR."""
    theirs = (
        "import iree.compiler.ir as ir, triton._C.libtriton as triton;"
        "triton.llvm.init_targets(); triton.ir.load_dialects(triton.ir.context());"
        "ir.Module.parse('func.func private @f()', ir.Context())"
    )
    ours = "import check_wheel; check_wheel.classify()"
    for steps in (theirs, ours, theirs), (ours, theirs, ours):
        call(sys.executable, "-c", "\n".join(steps))


def examples():
    import pyarrow.parquet

    def run(script, *words, text=None):
        print(output := call(sys.executable, f"examples/python/{script}", *words, text=text))
        return output

    texts = ["Where is my parcel?", "I like soup", "The package has not arrived"]
    assert run("embed.py", *MINILM, *texts).splitlines()[0].endswith(texts[2])

    chat = "smollm2_int4/model.onnx", "--tokenizer=smollm2_int4/tokenizer.json", "--max-tokens=40"
    assert "Paris" in run("chat.py", *chat, text="What is the capital of France?\n")

    lines = [f"{text} {index}" for index in range(40) for text in texts]
    Path("lines.txt").write_text("\n".join(lines))
    run("embed_with_ray.py", *MINILM, "lines.txt", "vectors")
    rows = pyarrow.parquet.read_table("vectors").to_pylist()
    assert sorted(row["text"] for row in rows) == sorted(lines)
    sys.path.append("examples/python")
    from embed import Embedder

    # The model quantizes a batch as a whole, so a vector depends a little on its neighbours.
    embedder = Embedder(*(flag.partition("=")[2] for flag in MINILM))
    expected = embedder.embed([row["text"] for row in rows])
    assert np.min(np.sum(expected * [row["embedding"] for row in rows], axis=1)) > 0.98


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
        print(f"{name}: ok", flush=True)
