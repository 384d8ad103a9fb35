# RUN: rm -rf %t && mkdir %t && cd %t && %python -B %s | FileCheck %s
"""The ways in which a model is stored, and damaged."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from cases import parse, run
from onnx import TensorProto, helper, numpy_helper

WEIGHT = np.arange(5000, dtype=np.float32)


def with_weight(weight: TensorProto) -> onnx.ModelProto:
    model = parse("g () => (y) { y = ReduceMax<keepdims = 0>(w) }")
    model.graph.initializer.append(weight)
    return model


def save(model: onnx.ModelProto | bytes, path: str = "model.onnx") -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def execute(title: str, path: str) -> None:
    run(title, "qdq-run", "--device=reference", path)


def translate(title: str, model: onnx.ModelProto | bytes, *flags: str) -> None:
    run(title, "qdq-translate", "--import-onnx", save(model), *flags)


def external(location: str, offset: int = 0, path: str = "folder/model.onnx") -> str:
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=WEIGHT.shape)
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=location)
    weight.external_data.add(key="offset", value=str(offset))
    return save(with_weight(weight), path)


# CHECK-LABEL: --- aligned
# CHECK: 4999
# CHECK-LABEL: --- unaligned
# CHECK: 4999
save(WEIGHT.tobytes() + b"\0" + WEIGHT.tobytes(), "folder/sub/data")
execute("aligned", external("sub/data"))
execute("unaligned", external("./sub/../sub/data", WEIGHT.nbytes + 1))

# CHECK-LABEL: --- past 2 GiB
# CHECK: 4999
with open("folder/sparse", "wb") as sparse:
    sparse.seek(5 << 30)
    sparse.write(WEIGHT.tobytes())
execute("past 2 GiB", external("sparse", 5 << 30))
Path("folder/sparse").unlink()

# CHECK-LABEL: --- Hugging Face cache
# CHECK: 4999
external("model.onnx_data", path="hub/blobs/1")
save(WEIGHT.tobytes(), "hub/blobs/2")
Path("hub/snapshots/main").mkdir(parents=True)
Path("hub/snapshots/main/model.onnx").symlink_to("../../blobs/1")
Path("hub/snapshots/main/model.onnx_data").symlink_to("../../blobs/2")
execute("Hugging Face cache", "hub/snapshots/main/model.onnx")

# CHECK-LABEL: --- parent
# CHECK-COUNT-3: initializer 'w': external data '{{.+}}' is outside the model's folder
save(WEIGHT.tobytes(), "folder2/data")
Path("folder/link").symlink_to("../folder2/data")
execute("parent", external("sub/../../folder2/data"))
execute("absolute", external(str(Path("folder2/data").absolute())))
execute("link", external("link"))

# CHECK: cannot open external data 'gone': No such file
# CHECK: external data 'sub' is not a regular file
# CHECK: expected 20000 bytes at offset 30000 of external data 'sub/data', but the file has 40001
execute("missing", external("gone"))
execute("folder", external("sub"))
execute("short", external("sub/data", 30000))
shutil.rmtree("folder")

# CHECK-LABEL: --- large weights
# CHECK: arith.constant dense_resource<{{.+}}> : tensor<5000xf32>
whole = with_weight(numpy_helper.from_array(WEIGHT, "w"))
translate("large weights", whole, "--elide-weights")

# CHECK-LABEL: --- typed fields
# CHECK: dense<[-8, 7, -1]> : tensor<3xi4>
# CHECK: dense<[1.500000e+00, -2.000000e+00]> : tensor<2xf16>
# CHECK: dense<[-1, 5]> : tensor<2xi32>
# CHECK: dense<[true, false]> : tensor<2xi1>
typed = parse("g () => (a, b, c, d) {}")
typed.graph.initializer.extend(
    [
        TensorProto(name="a", data_type=TensorProto.INT4, dims=[3], int32_data=[0x78, 0xAF]),
        helper.make_tensor("b", TensorProto.FLOAT16, [2], [1.5, -2]),
        helper.make_tensor("c", TensorProto.UINT32, [2], [2**32 - 1, 5]),
        TensorProto(name="d", data_type=TensorProto.BOOL, dims=[2], raw_data=b"\2\0"),
    ]
)
translate("typed fields", typed)

# CHECK: initializer 'w': expected 8 bytes of data for 15xi4, but got 7
# CHECK: initializer 'w': expected at most 64 GiB
# CHECK: initializer 'w': expected a rank of at most 32, but got 33
for dims in ([15], [1 << 32] * 2, [1] * 33):
    weight = TensorProto(name="w", data_type=TensorProto.INT4, dims=dims, raw_data=bytes(7))
    translate("wrong size", with_weight(weight))

# CHECK: error: model.onnx: the file is empty
# CHECK: error: model.onnx: cannot parse the file: it is truncated
# CHECK: error: model.onnx: the file is a Git LFS pointer
# CHECK: error: model.onnx: expected at most 1000000 nodes, but got 1000001
translate("empty", b"")
translate("truncated", whole.SerializeToString()[:-100])
translate("pointer", b"version https://git-lfs.github.com/spec/v1\n")
nodes = onnx.ModelProto(graph=onnx.GraphProto(node=[onnx.NodeProto()])).SerializeToString()
translate("many nodes", nodes * 1_000_001)

# CHECK: graphs are nested more than 16 deep
branch = "y = Identity(c)"
for _ in range(17):
    branch = f"y = If<then_branch = t () => (y) {{ {branch} }}>(c)"
translate("nesting", parse(f"g () => (y) <bool c = {{1}}> {{ {branch} }}"))

# The text parses back, whatever the names.
# CHECK-LABEL: --- names parse
# CHECK: qdq.name = "\E5\85\A5 \22%x\\"
# CHECK: loc("a/b:\0A")
named = parse("g (float[batch,2] x, float[batch] v) => (y) { y = Relu(x) }")
named.graph.input[0].name = named.graph.node[0].input[0] = '入 "%x\\'
named.graph.node[0].name = "a/b:\n"
translate("names", named, "--dim=batch=3", "-o", "named.mlir")
run("names parse", "qdq-opt", "named.mlir", "--mlir-print-debuginfo")

# CHECK: the model has no symbolic dimension 'bacth'; it has batch
# CHECK: input 'v': expected shape [batch=3], but got [4]
# CHECK: tensor<4x2xf32>
translate("misspelled", named, "--dim=bacth=3")
translate("conflict", named, "--dim=batch=3", "--shape=v=4")
translate("shape gives symbol", named, "--shape=v=4")
