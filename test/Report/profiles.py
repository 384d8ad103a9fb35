# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Profiles are sorted, name their nodes and have a total."""

import json
import math

import layers

layers.save("model.onnx", misquantized=True)
MATMULS = [f"/layers.{i}/{part}/MatMul" for i in range(layers.LAYERS) for part in ("up", "down")]


def profile(target, *flags):
    layers.run("qdq-compile", "model.onnx", f"--target={target}", "--dim=rows=2", "-o", "bundle")
    command = ["qdq-run", "bundle", "--input=random", *flags]
    return layers.run(*command, "--profile"), json.loads(layers.run(*command, "--profile=json"))


def get_rows(text, heading):
    lines = text[text.index(heading) :].partition("\n\n")[0].splitlines()[1:]
    return [line.split() for line in lines]


def check_launches(launches):
    """The JSON keeps the order of the run, and a launch's first node is its matmul."""
    firsts = [launch["nodes"][0] for launch in launches if launch["kernel"].startswith("matmul")]
    assert firsts == [*MATMULS, "/head/MatMul"], firsts


text, data = profile("cpu:portable")
check_launches(data["kernels"])
times = [launch["milliseconds"] for launch in data["kernels"]]
assert math.isclose(sum(times), data["total_milliseconds"])
*rows, total = get_rows(text, "ms  kernel")
assert total[1:] == ["total", str(len(times))], text
assert sum(int(row[3]) for row in rows) == len(times) > len(rows), text
assert rows == sorted(rows, key=lambda row: -float(row[0])), text
assert "/head/MatMul" in text

text, data = profile("gfx942", "--device=emulator")
check_launches(data["launches"])
counts = {}
for launch in data["launches"]:
    counts[launch["kernel"]] = counts.get(launch["kernel"], 0) + launch["instructions"]["total"]
assert sum(counts.values()) == data["total"]["instructions"]["total"]
*rows, total = get_rows(text, "kernel ")
assert [row[0] for row in rows] == sorted(counts, key=lambda kernel: -counts[kernel]), text
assert total[0] == "total" and "/head/MatMul" in text, text
