# RUN: rm -rf %t && mkdir %t && cd %t && %python %s write && mv written moved && %python %s read
"""EPContext models hold the compiled parts, and load with no compiler."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from hosting import NAME, compare, fails, load, parse, random

MODEL = parse(
    """(float[n,3,3] x, float[n] bias) => (float[n] y, float[n,3,3] a) {
      a = MatMul(x, w)  b = Det(a)  y = Sub(bias, b) }""",
    w=random(3, 3),
)


def write():
    Path("written").mkdir()
    Path("written/model.onnx").write_bytes(MODEL)
    load("written/model.onnx", falls_back=True, entries={"ep.context_enable": "1"})
    assert len(list(Path("written").glob("model_ctx_*.qdq"))) == 2

    settings = ort.SessionOptions()
    settings.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == NAME], {})
    compiler = ort.ModelCompiler(settings, MODEL, embed_compiled_data_into_model=True)
    compiler.compile_to_file("written/embedded.onnx")


def edit(path, change):
    model = onnx.load(path)
    node = next(node for node in model.graph.node if node.op_type == "EPContext")
    attribute = next(each for each in node.attribute if each.name == "ep_cache_context")
    attribute.s = change(attribute.s)
    onnx.save(model, "moved/edited.onnx")
    return "moved/edited.onnx"


def read():
    embedded = Path("moved/embedded.onnx").read_bytes()
    for model in "moved/model_ctx.onnx", embedded:
        session = load(model, falls_back=True)
        assert [origin for _, origin, _ in session.parts] == ["precompiled"] * 2, session.parts
        for n in 1, 4:
            compare(session, MODEL, x=random(n, 3, 3), bias=np.ones(n, np.float32))
    assert "libQDQCompiler" not in Path("/proc/self/maps").read_text()

    with fails("is outside the model's folder"):
        load(edit("moved/model_ctx.onnx", lambda name: b"../moved/" + name), falls_back=True)
    with fails("(EPContext): "):
        load(edit("moved/embedded.onnx", lambda data: data[:-100]), falls_back=True)
    with fails("give the model's path as ep.context_file_path"):
        load(Path("moved/model_ctx.onnx").read_bytes(), falls_back=True)


globals()[sys.argv[1]]()
