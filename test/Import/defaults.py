# RUN: %python -B %s %S %t.onnx
"""An attribute at its default value is accepted, and changes nothing.

Each model of the other tests is imported as it is, and then with every default spelled out that
ONNX or ONNX Runtime has in its schemas.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
from cases import parse, read_models
from onnx import AttributeProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

CONTRIB = {each.name: each for each in get_all_operator_schema() if each.domain == "com.microsoft"}
# The schemas give these defaults only in their prose.
IN_PROSE = {
    "do_rotary": 0,
    "interleaved": 0,
    "is_packed_batching": 0,
    "kv_cache_bit_width": 0,
    "mask_filter_value": -10000.0,
    "past_present_share_buffer": 0,
    "rotary_embedding_dim": 0,
    "rotary_interleaved": 0,
    "softcap": 0.0,
}
# ONNX Runtime cannot run these, or they need weights, so no file of models has them.
MORE = [
    """<ir_version: 3, opset_import: ["": 6]>
    opset_6 (float[2,2] x) => (y) { sum = Add(x, x)  y = Gemm(sum, x, x) }""",
    """<ir_version: 3, opset_import: ["": 1]>
    opset_1 (float[1,2,2] x) => (y, z) { y = RNN(x, x, x)  z = GlobalLpPool(x) }""",
    """mean (uint8[2,2] x, float s) => (y) {
      y = com.microsoft.QLinearReduceMean<axes = [1], keepdims = 0>(x, s, "", s) }""",
    """fused (float[2,2,2,2] x, float[2,2] m, float[2] v) => (a, b, c, d, e, f, g, h, i) {
      a = com.microsoft.BiasSoftmax<is_inner_broadcast = 0>(x, x)
      b = com.microsoft.BiasAdd(x, v, x)
      c = com.microsoft.BiasSplitGelu(x, v)
      d = com.microsoft.GemmFastGelu(x, m)
      e = com.microsoft.SwiGLU(x)
      f = com.microsoft.NhwcConv(x, x)
      g = com.microsoft.NhwcFusedConv(x, x)
      h = com.microsoft.GroupNorm<groups = 1, activation = 0>(x, v, v)
      i = com.microsoft.SkipGroupNorm<groups = 1, activation = 0>(x, v, v, x) }""",
    """experts (float[2,2] x, float[2,2,2] w, uint8[2,2,1] codes) => (y, z) {
      y = com.microsoft.MoE(x, x, w, "", w)
      z = com.microsoft.QMoE(x, x, codes, x, "", codes, x) }""",
]


def list_defaults(node, opset):
    if node.domain == "com.microsoft":
        for name, attribute in CONTRIB[node.op_type].attributes.items():
            default = AttributeProto.FromString(attribute._default_value)
            yield helper.make_attribute(name, IN_PROSE[name]) if name in IN_PROSE else default
    elif onnx.defs.has(node.op_type, opset):
        for attribute in onnx.defs.get_schema(node.op_type, opset).attributes.values():
            yield attribute.default_value


def translate(model):
    onnx.save(model, sys.argv[2])
    done = subprocess.run(["qdq-translate", sys.argv[2]], capture_output=True, text=True)
    # Only qdq-run can import a model whose shapes come from the data of an input.
    assert done.returncode == 0 or "depends on the data" in done.stderr, done.stderr
    return done.stdout + done.stderr


files = [file for file in Path(sys.argv[1]).rglob("*.onnxtxt") if "compare" in file.read_text()]
models = [model for file in files for model in read_models(file)] + [parse(text) for text in MORE]
for model in models:
    spelled = onnx.ModelProto.FromString(model.SerializeToString())
    for node in spelled.graph.node:
        given = {attribute.name for attribute in node.attribute}
        defaults = list_defaults(node, model.opset_import[0].version)
        node.attribute.extend(each for each in defaults if each.type and each.name not in given)
    if spelled != model:
        assert translate(spelled) == translate(model), model.graph.name

listed = subprocess.check_output(["qdq-translate", "--list-onnx-ops"], text=True)
tested = {node.op_type for model in models for node in model.graph.node if node.domain}
untested = set(re.findall(r"com\.microsoft\.(\w+)`", listed)) - tested
assert not untested, untested
