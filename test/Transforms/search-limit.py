"""A condition is proved by looking through 32 ops, and no further."""

# RUN: %python %s | qdq-opt --qdq-optimize | FileCheck %s

TENSOR = "tensor<2x2xf32>"
TYPED = f": {TENSOR})"
TRANSPOSE = f"linalg.transpose ins({{}} {TYPED} outs(%empty {TYPED} permutation = [1, 0]"
NEGATE = f"linalg.negf ins({{}} {TYPED} outs(%empty {TYPED} -> {TENSOR}"


def print_function(name: str, first: str, step: str, count: int, ending: str) -> None:
    """`ending` gives `%y` from `%last`, which is `count` steps after `first`."""
    names = [first, *(f"%step{index}" for index in range(1, count)), "%last"]
    steps = "\n".join(f"{new} = {step.format(old)}" for old, new in zip(names, names[1:]))
    print(f"""
      func.func @{name}(%q: tensor<2x2xi8>, %s: tensor<f32>) -> tensor<2x2xi8> {{
        %empty = tensor.empty() : {TENSOR}
        %constant = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : {TENSOR}
        %real = qdq.dequantize signed %q scale %s : (tensor<2x2xi8>, tensor<f32>) -> {TENSOR}
        {steps}
        %y = {ending}
        %codes = qdq.quantize signed %y scale %s : ({TENSOR}, tensor<f32>) -> tensor<2x2xi8>
        return %codes : tensor<2x2xi8>
      }}""")


ADD = f"arith.addf %real, %last : {TENSOR}"
MATMUL = f"linalg.matmul ins(%real, %last : {TENSOR}, {TENSOR}) outs(%constant {TYPED} -> {TENSOR}"

# CHECK-LABEL: func @near_dequantize(
# CHECK: qdq.contract
print_function("near_dequantize", "%real", TRANSPOSE, 32, MATMUL)

# CHECK-LABEL: func @far_dequantize(
# CHECK-NOT: qdq.contract
print_function("far_dequantize", "%real", TRANSPOSE, 33, MATMUL)

# CHECK-LABEL: func @shallow_constant(
# CHECK-NOT: qdq.quantize
print_function("shallow_constant", "%constant", TRANSPOSE, 32, ADD)

# CHECK-LABEL: func @deep_constant(
# CHECK: qdq.quantize
print_function("deep_constant", "%constant", TRANSPOSE, 33, ADD)

# The ops that are fused are not counted.
# CHECK-LABEL: func @long_elementwise_chain(
# CHECK-NOT: qdq.
print_function("long_elementwise_chain", "%real", NEGATE, 40, ADD)
