"""Each operator takes the extreme good values, and refuses the nearest bad ones as it runs."""

# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && %python %s %t reference cpu %chips

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import oracle
from cases import make_input
from onnx import compose, helper, numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1]>\n'
GQA = "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1"
INDEX = "an index is out of range"

# A model whose last node has the check, the cause that it names, good values of `i`, and bad ones.
CASES = {
    "gather": (
        "(float[5,3] x, int64[3] i) => (y) { y = Gather(x, i) }",
        f"{INDEX} for an axis of size 5",
        [-5, 0, 4],
        [[0, 5, 0], [0, 0, -6], [2**32, 0, 0]],
    ),
    "gather_computed": (
        """(float[2,5] x, int32[2] i) => (y) <int32 two = {2}> {
           at = Add(i, two)  y = Gather<axis = 1>(x, at) }""",
        INDEX,
        [-7, 2],
        [[0, 3]],
    ),
    "gather_quantized": (
        """(int8[50,8] q, int64[1,3] i) => (y) <float s = {0.5}> {
           x = DequantizeLinear(q, s)  y = Gather(x, i) }""",
        INDEX,
        [3, 49, -50],
        [[3, 50, 7]],
    ),
    "gather_elements": (
        "(float[2,3] x, int64[2,2] i) => (y) { y = GatherElements<axis = 1>(x, i) }",
        INDEX,
        [-3, 2, 0, 1],
        [[0, 0, 0, 3]],
    ),
    "gather_nd": (
        "(float[2,4,3] x, int64[2,2] i) => (y) { y = GatherND(x, i) }",
        INDEX,
        [1, 3, -2, -4],
        [[2, 0, 0, 0], [0, 0, 0, 4]],
    ),
    "scatter_elements": (
        """(float[3,4] x, int64[1,2] i, float[1,2] u) => (y) {
           y = ScatterElements<axis = 1>(x, i, u) }""",
        INDEX,
        [3, -4],
        [[0, 4]],
    ),
    "scatter_nd": (
        """(float[4,3] x, int64[2,1] i, float[2,3] u) => (y) {
           y = ScatterND<reduction = "add">(x, i, u) }""",
        INDEX,
        [3, -4],
        [[1, 4], [-5, 0]],
    ),
    "embedding": (
        """(int32[1,2] i, float[4,2] w, float[2] g) => (y) {
           y, lengths = com.microsoft.EmbedLayerNormalization(i, "", w, w, "", g, g) }""",
        f"{INDEX} for its embedding table",
        [0, 3],
        [[0, 4], [-1, 0]],
    ),
    "rotary": (
        "(float[1,1,2,4] x, float[4,2] t, int64[1,2] i) => (y) { y = RotaryEmbedding(x, t, t, i) }",
        "a position is out of range for the rotary tables",
        [0, 3],
        [[0, 4], [-1, 0]],
    ),
    "rotary_from_first": (
        """(float[1,1,2,4] x, float[4,2] t, int64[1] i) => (y) {
           y = com.microsoft.RotaryEmbedding(x, i, t, t) }""",
        "a position is out of range",
        [2],
        [[3]],
    ),
    "cache_length": (
        f"""(float[1,2,64] x, float[1,1,4,16] past, int32[1] i) => (y) <int32 total = {{6}}> {{
            y, k, v = {GQA}>(x, "", "", past, past, i, total) }}""",
        "seqlens_k is out of range for total_sequence_length",
        [1],
        [[0], [6]],
    ),
    "cache_batch": (
        f"""(float[2,1,64] x, float[2,1,8,16] past, int32[2] i) => (y) <int32 total = {{8}}> {{
            y, k, v = {GQA}>(x, "", "", past, past, i, total) }}""",
        "seqlens_k is out of range for total_sequence_length",
        [7, 0],
        [[7, 8], [-1, 0]],
    ),
    "cache_position": (
        f"""(float[1,1,64] x, float[1,1,2,16] past, float[4,8] t, int64[1,1] i) => (y)
            <int32[1] last = {{2}}, int32 total = {{3}}> {{
            y, k, v = {GQA}, do_rotary = 1>(x, "", "", past, past, last, total, t, t, i) }}""",
        "a position is out of range",
        [3],
        [[4]],
    ),
    "key_length": (
        """(float[2,1,2,4] q, float[2,1,3,4] k, int64[2] i) => (y) {
           y = Attention(q, k, k, "", "", "", i) }""",
        "nonpad_kv_seqlen is out of range",
        [3, 1],
        [[4, 1], [1, -1]],
    ),
    "mask_end": (
        """(float[2,3,4] x, float[4,12] w, float[12] b, int32[2] i) => (y) {
           y = com.microsoft.Attention<num_heads = 1>(x, w, b, i) }""",
        "mask_index is out of range",
        [1, 4],
        [[1, -1]],
    ),
    "sequence_length": (
        """(float[3,2,2] x, float[1,2,2] w, int32[2] i) => (y) {
           y = RNN<hidden_size = 2>(x, w, w, "", i) }""",
        "sequence_lens is out of range",
        [3, 1],
        [[4, 1], [1, -1]],
    ),
    "div": (
        "(int32[2,3] x, int32[3] i) => (y) { y = Div(x, i) }",
        "integer division by zero",
        [-1, 1, -(2**31)],
        [[2, 4, 0]],
    ),
    "mod": (
        "(uint8[3] x, uint8[3] i) => (y) { y = Mod(x, i) }",
        "integer division by zero",
        [1, 7, 255],
        [[0, 1, 1]],
    ),
    # ONNX Runtime does not refuse the rest.
    "blocks": (
        """(uint8[4,8] q, int64[2] i, float[4,1] s) => (y) {
           y = com.microsoft.GatherBlockQuantized<block_size = 16>(q, i, s) }""",
        INDEX,
        [3, -4],
        [[0, 4]],
    ),
    "groups": (
        """(float[1,32] x, uint8[2,2,8] q, float[4] s, int32[32] i) => (y) {
           y = com.microsoft.MatMulNBits<K = 32, N = 2, block_size = 16>(x, q, s, "", i) }""",
        "g_idx is out of range",
        [0, 1] * 16,
        [[0] * 31 + [2]],
    ),
}


class Case:
    def __init__(self, name, text, cause, good, bad):
        model = onnx.parser.parse_model(HEADER + name + text)
        model.graph.node[-1].name = "node"
        self.model = compose.add_prefix(model, f"{name}.")
        self.name, self.cause = name, cause
        random = np.random.default_rng(0)
        self.feed = {value.name: make_input(value, random) for value in self.model.graph.input}
        self.feed |= self.give(good)
        self.bad = [self.give(values) for values in bad]
        [self.expected] = oracle.run(self.model, self.feed)

    def give(self, values):
        like = self.feed[f"{self.name}.i"]
        return {f"{self.name}.i": np.array(values, like.dtype).reshape(like.shape)}


def run(command, feed):
    for name, value in feed.items():
        onnx.save_tensor(numpy_helper.from_array(value), FOLDER / f"{name}.pb")
    inputs = [f"--input={name}={FOLDER}/{name}.pb" for name in feed]
    command = ["qdq-run", *command, *inputs, f"--output-dir={FOLDER}/out"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check(cases, device):
    """Joins the cases into one model. The import sees no input, so it can refuse none."""
    graph = helper.make_graph([], "all", [], [])
    for case in cases:
        graph.MergeFrom(case.model.graph)
    model = helper.make_model(graph, opset_imports=cases[0].model.opset_import, ir_version=10)
    onnx.save(model, FOLDER / "model.onnx")
    if device == "reference":
        tool, command = ["qdq-translate"], [FOLDER / "model.mlir", "--device=reference"]
    else:
        tool = ["qdq-compile", f"--target={device}"]
        command = [FOLDER / device, "--device=" + ("cpu" if device == "cpu" else "emulator")]
    subprocess.run([*tool, FOLDER / "model.onnx", "-o", command[0]], check=True)

    feed = {name: value for case in cases for name, value in case.feed.items()}
    done = run(command, feed)
    assert done.returncode == 0, f"{device}: {done.stderr}"
    for index, case in enumerate(cases):
        where = f"{case.name} on {device}"
        got = np.load(FOLDER / f"out/output_{index}.npy")
        np.testing.assert_allclose(got, case.expected, rtol=1e-4, atol=1e-4, err_msg=where)
        # The chips differ in how they run a check, not in what it is.
        for bad in case.bad if device in ("reference", "cpu") else case.bad[:1]:
            done = run(command, feed | bad)
            assert done.returncode == 1, f"{where}: {bad}"
            assert f"error: '{case.name}.node': {case.cause}" in done.stderr, done.stderr


FOLDER = Path(sys.argv[1])
ALL = [Case(name, *case) for name, case in CASES.items()]
for device in sys.argv[2:]:
    # The reference compiles on every run, so it gets small models.
    for group in [[case] for case in ALL] if device == "reference" else [ALL]:
        check(group, device)
