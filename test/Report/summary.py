# RUN: rm -rf %t && mkdir %t && cd %t && %python %s | FileCheck %s
"""A long model's report leads with a verdict, and says each thing once."""

import json

import layers


def report(model, flag, *flags):
    return layers.run("qdq-compile", model, "--target=cpu:portable", "-o", "bundle", flag, *flags)


layers.save("good.onnx", misquantized=False)
layers.save("bad.onnx", misquantized=True)

# Weights that stay quantized are no fault.
# CHECK:      Every contraction that the model quantizes stays quantized. Those are 16 of 17,
# CHECK-NEXT: 49 nodes in {{[0-9]+}} launches for cpu:portable. Costs are for rows = 64.
# CHECK:      contractions multiply-adds share arithmetic precision
# CHECK-NEXT: 8 2.1M 49.9% quantized weights f32 x f32 (from u4) -> f32
# CHECK-NEXT: 8 2.1M 49.9% codes i8 x i8 -> i32
# CHECK-NEXT: 1 8192 0.2% float f32 x f32 -> f32
# CHECK:      multiply-adds share bytes share arithmetic module
# CHECK-DAG:  2.1M 49.9% {{.+}} quantized weights /layers.*/up
# CHECK-DAG:  2.1M 49.9% {{.+}} codes /layers.*/down
# CHECK:      --report=table lists each node
print(report("good.onnx", "--report"))

# CHECK:      Some contractions that the model quantizes compute in float: 8 of 17
# CHECK:      Quantized contractions that compute in float:
# CHECK-NEXT: 8 right operand: its scale varies along dimension 0, which is summed over
# CHECK-NEXT: in /layers.0/down/MatMul, /layers.1/down/MatMul and 6 more
summary = report("bad.onnx", "--report", "--dim=rows=2")
print(summary)
assert summary.count("its scale varies") == 1, summary

table = report("bad.onnx", "--report=table", "--dim=rows=2")
assert table.startswith(summary.rpartition("\n\n")[0]), table
assert all(f"/layers.{index}/up/Tanh\n" in table for index in range(layers.LAYERS)), table
assert "on codes: 0 of 17; on quantized weights: 8;" in table, table

data = json.loads(report("bad.onnx", "--report=json", "--dim=rows=2"))
assert data["verdict"] == summary.splitlines()[0]
assert data["multiply_adds"] == 2 * (16 * 32 * 128 + 32 * 4)
for key in "multiply_adds", "bytes":
    for items in "nodes", "modules":
        assert sum(item.get(key, 0) for item in data[items]) == data[key], (key, items)
[reason] = [each for each in data["reasons"] if "its scale varies" in each["reason"]]
assert reason["nodes"] == [f"/layers.{index}/down/MatMul" for index in range(layers.LAYERS)]
# The head reads 2x32 and 32x4 floats, and writes 2x4.
assert data["nodes"][-1]["bytes"] >= 4 * (64 + 128 + 8), data["nodes"][-1]
