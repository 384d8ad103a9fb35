# REQUIRES: emulator
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %python %s reference cpu cpu:portable gfx942 gfx1100
# RUN: %python %s --some gfx90a gfx950 gfx1201 gfx908 gfx1030
"""`qdq.attention` gives NumPy's answers, with each of its operands and schedules."""

import dataclasses
import json
import subprocess
import sys

import ml_dtypes
import numpy as np

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5}
numbers = np.random.default_rng(0)


@dataclasses.dataclass
class Case:
    type: str
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    depth: int
    columns: int = 0
    scale: float = 0.25
    lengths: list | None = None
    starts: list | None = None
    behind: int | None = None
    ahead: int | None = None
    sinks: bool = False
    bias: tuple | None = None
    flag: str = ""
    # For GPUs, in place of the compiler's choice.
    schedule: str = ""
    # The dimensions that are `?`, of "bmn".
    symbols: str = ""


CASES = [
    # Decoding, with splits of which some are idle, over a cache whose tail is NaN.
    Case("f16", 2, 8, 2, 1, 700, 64, lengths=[690, 17], starts=[689, 16], ahead=0, sinks=True),
    # A window, in tall tiles, with sizes that fit no tile and no vector.
    Case(
        *("f16", 1, 3, 1, 75, 130, 20, 42),
        starts=[55],
        behind=37,
        ahead=0,
        schedule="tile = [128, 32, 64], waves = [4, 1, 1], splits = 1",
    ),
    Case("f32", 2, 2, 2, 19, 19, 8, bias=(2, 1, 1, 19), symbols="bmn"),
    # The first queries see nothing.
    Case(
        *("bf16", 2, 2, 1, 9, 40, 32),
        lengths=[5, 0],
        starts=[-4, -9],
        ahead=0,
        flag="allows_empty",
    ),
    Case("f16", 1, 6, 2, 2, 1100, 32, lengths=[1033], starts=[1031], ahead=0, symbols="bmn"),
    Case("f32", 1, 2, 2, 3, 600, 32, 16, scale=-0.5, bias=(1, 2, 3, 600), ahead=500),
    # Heads too deep for LDS, and for one tile of columns.
    Case("f32", 1, 2, 1, 2, 37, 1030, 600, scale=0.05),
    # Scores that keep rising, so that the references move.
    Case(
        *("f16", 1, 1, 1, 33, 200, 16, 96),
        scale=9,
        schedule="tile = [32, 64, 128], waves = [1, 2, 2], splits = 3",
    ),
    Case("f16", 1, 1, 1, 2, 1, 1, 1),
]


def make_operands(case):
    def draw(*shape):
        return numbers.standard_normal(shape).astype(TYPES[case.type])

    b, m, n = case.batch, case.queries, case.keys
    operands = {
        "q": (draw(b, case.heads, m, case.depth), "b m "),
        "k": (draw(b, case.key_heads, n, case.depth), "b n "),
        "v": (draw(b, case.key_heads, n, case.columns or case.depth), "b n "),
    }
    for sequence, length in enumerate(case.lengths or []):
        operands["k"][0][sequence, :, length:] = operands["v"][0][sequence, :, length:] = np.nan
    for name in "lengths", "starts":
        if getattr(case, name):
            operands[name] = np.array(getattr(case, name), np.int64), "b"
    if case.sinks:
        operands["sinks"] = 3 + numbers.standard_normal(case.heads, np.float32), " "
    if case.bias:
        bias = numbers.standard_normal(case.bias, np.float32)
        # A whole sequence hidden by the lowest number still has a mean.
        bias[..., 1::3], bias[1:] = -np.inf, np.finfo(np.float32).min
        operands["ins"] = bias, "b mn"
    return operands


def attend(case, arrays):
    q, k, v = (arrays[name].astype(np.float64) for name in "qkv")
    k, v = (np.nan_to_num(x).repeat(case.heads // case.key_heads, 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * case.scale
    if case.bias:
        scores = (np.tanh(scores) + arrays["ins"]).astype(np.float32).astype(np.float64)
    lengths = arrays.get("lengths", np.array(2**40)).reshape(-1, 1, 1, 1)
    starts = arrays.get("starts", np.array(0)).reshape(-1, 1, 1, 1)
    key = np.arange(case.keys)
    distance = np.minimum(starts + np.arange(case.queries)[:, None], lengths - 1) - key
    behind, ahead = (np.inf if reach is None else reach for reach in (case.behind, case.ahead))
    scores = np.where(
        (key < lengths) & (distance <= behind) & (-distance <= ahead), scores, -np.inf
    )
    sinks = arrays.get("sinks", np.array(-np.inf)).reshape(-1, 1, 1)
    with np.errstate(invalid="ignore"):
        shift = np.maximum(scores.max(-1, keepdims=True), sinks)
        weights = np.exp(scores - shift)
        weights /= weights.sum(-1, keepdims=True) + np.exp(sinks - shift)
    return (np.nan_to_num(weights) if case.flag else weights) @ v


def write_case(i, case, operands, is_gpu):
    """Gives the arguments, the ops and the result's type."""

    def get_dims(shape, labels):
        return [
            f"{d}{i}" if d in case.symbols and size > 1 else "" for size, d in zip(shape, labels)
        ]

    def get_type(shape, labels, element):
        sizes = ["?" if dim else size for size, dim in zip(shape, get_dims(shape, labels))]
        return f"tensor<{'x'.join(map(str, sizes))}x{element}>"

    elements = {"lengths": "i64", "starts": "i64", "sinks": "f32", "ins": "f32"}
    types, arguments = [], []
    for name, (array, labels) in operands.items():
        types.append(get_type(array.shape, labels, elements.get(name, case.type)))
        dims = ", ".join(f'"{dim}"' for dim in get_dims(array.shape, labels))
        arguments.append(f"%{name}{i}: {types[-1]} {{qdq.dims = [{dims}]}}")

    shape = (*operands["q"][0].shape[:3], case.columns or case.depth)
    result = get_type(shape, "b m ", case.type)
    axes = [axis for axis, dim in enumerate(get_dims(shape, "b m ")) if dim]
    text = "".join(f"%d{i}_{a} = tensor.dim %q{i}, %c{a} : {types[0]}\n" for a in axes)
    text += f"%init{i} = tensor.empty({', '.join(f'%d{i}_{a}' for a in axes)}) : {result}\n"
    text += f"%y{i} = qdq.attention %q{i}, %k{i}, %v{i} scale {case.scale:f}"
    for name in "lengths", "starts", "behind", "ahead", "sinks", case.flag, "ins":
        if name in operands:
            text += f" {name}(%{name}{i})"
        elif getattr(case, name, None) is not None and name != "sinks":
            text += f" {name} {getattr(case, name)}"
        elif name == case.flag:
            text += f" {name}"
    text += f" outs(%init{i})"
    if is_gpu and case.schedule:
        text += f" {{plan.schedule = #plan.online<{case.schedule}>}}"
    text += f" : ({', '.join(types)}, {result}) -> {result}"
    if case.bias:
        text += """ {
            ^bb0(%score: f32, %bias: f32):
              %capped = math.tanh %score : f32
              %sum = arith.addf %capped, %bias : f32
              qdq.yield %sum : f32
            }"""
    return arguments, text, result


def check(cases, target):
    is_gpu = target.startswith("gfx")
    arguments, ops, results, flags, expected = [], [], [], [], []
    for i, case in enumerate(cases):
        operands = make_operands(case)
        own, text, result = write_case(i, case, operands, is_gpu)
        arguments, ops, results = arguments + own, [*ops, text], [*results, result]
        for name, (array, _) in operands.items():
            np.save(f"{name}{i}.npy", array)
            flags.append(f"--input={name}{i}.npy")
        expected.append(attend(case, {name: array for name, (array, _) in operands.items()}))
    with open("attention.mlir", "w") as file:
        file.write(f"func.func @main({', '.join(arguments)}) -> ({', '.join(results)}) {{\n")
        file.writelines(f"%c{axis} = arith.constant {axis} : index\n" for axis in (0, 2))
        file.write("\n".join(ops))
        returned = ", ".join(f"%y{i}" for i in range(len(cases)))
        file.write(f"\nreturn {returned} : {', '.join(results)}\n}}")

    command = ["qdq-run", "attention.mlir", "--device=reference"]
    if target != "reference":
        compiled = ["qdq-compile", "attention.mlir", f"--target={target}", "-o", "bundle"]
        subprocess.run(compiled, check=True)
        command = ["qdq-run", "bundle"]
    if is_gpu:
        flags.append("--profile=json")
    run = subprocess.run([*command, *flags, "--output-dir=out"], check=True, stdout=subprocess.PIPE)
    for launch in json.loads(run.stdout)["launches"] if is_gpu else []:
        assert launch["spilled_registers"] == launch["scratch_bytes"] == 0, launch["kernel"]
    for i, (case, want) in enumerate(zip(cases, expected, strict=True)):
        got = np.load(f"out/output_{i}.npy").astype(np.float64)
        tolerance = TOLERANCES[case.type]
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"{target}: {case}")


only_some = sys.argv[1] == "--some"
for target in sys.argv[1 + only_some :]:
    check(CASES[:4] if only_some else CASES, target)
