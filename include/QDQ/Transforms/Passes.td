//===- Passes.td - The passes that rewrite quantized graphs ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PASSES_TD
#define QDQ_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class QDQ_TransformPass<string name> : Pass<name> {
  let dependentDialects = [
    "::qdq::QDQDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def LegalizePass : Pass<"qdq-legalize", "::mlir::ModuleOp"> {
  let summary = "Brings a front end's module to functions that stand alone";
  let description = [{
    Requires a module with no `quant` types; see `--convert-quant-to-qdq`.

    - Calls are inlined, unless they are recursive.
    - A global that nothing stores to is a constant.
    - `tosa` ops are lowered by upstream's passes.
    - Structured control flow is `scf.if`, `scf.for` and `scf.while`.
    - Integers are signless. An unsigned argument or result gets
      `qdq.signedness`.

    Exact. `qdq-compile` and `qdq-run` begin with both passes.
  }];
}

def NormalizePass : QDQ_TransformPass<"qdq-normalize"> {
  let summary = "Brings linalg and tensor ops to one spelling";
  let description = [{
    Requires ops on ranked tensors. Guarantees the normal form that the other
    rewrites read and the back end accepts, leaving alone any op that it cannot
    express:

    - Named linalg ops, `arith` and `math` on tensors, `tensor.generate`,
      `tensor.from_elements`, `tensor.bitcast`, gathers and inserts are
      `linalg.generic`. A `tensor.scatter` is a gather by an `irregular.scatter` of
      its rows' numbers. One value everywhere is a `linalg.fill`. A slice that a
      loop inserts into a tensor that it carries stays.
    - A generic takes only tensors, and its maps have no division. It writes
      every element of its results, and reduces the loops that they omit.
    - A pad has one padding value.
    - A body has only `arith` and `math` ops of one result, with no rounding
      mode, and no comparison or `math` on floats of under 16 bits.
    - The width of each integer is a power of two.
    - A branch on scalars is an `arith.select`. Other control flow is `scf.if`,
      an `scf.for` that counts from 0 in steps of 1, or an `scf.while` that only
      tests the last value that it carries.
    - An elementwise generic writes into a `tensor.empty`, and reads a broadcast
      operand through its map.
    - A reduction starts from a `linalg.fill`, and a sum from zero. A bias is a
      separate addition.
    - f16 and bf16 sums accumulate in f32.
    - A contraction multiplies two inputs, which it may widen. All else that
      was in its body is an op of its own.
    - An integer contraction with zero points is a `qdq.contract`.
    - `tensor.dim` reads the tensor that first had the size.

    Reassociating: a bias is added last, and wider sums round less.
  }];
}

def CheckSlicesPass : Pass<"qdq-check-slices"> {
  let summary = "Asserts that slices at computed offsets are in bounds";
  let description = [{
    Puts a `cf.assert` before each `tensor.insert_slice`, `tensor.extract_slice`
    and `tensor.insert` whose place is not static. It runs before
    `--qdq-normalize`, whose form would drop the part that does not fit.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def InsertChecksPass : Pass<"qdq-insert-checks"> {
  let summary = "Makes bad indices and divisors errors, apart from their ops";
  let description = [{
    Requires the normal form with static shapes. Guarantees that no
    `tensor.extract` is out of bounds and no integer is divided by zero, and that
    each `cf.assert` stands in a function, or alone in a `linalg.generic` that
    takes a tensor of conditions and has no result.

    - An index or a divisor that may be bad is replaced by a safe one. An
      assertion fails if it was bad, unless an `arith.select` discards the result.
    - An assertion leaves the generic that it was in, with only the loops that it
      depends on, so that it stands in the way of no rewrite.
    - An assertion that integer ranges or constants prove is dropped. One that
      constants break is an error.

    Exact: a run that had a meaning keeps it.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

def FuseContractionsPass : QDQ_TransformPass<"qdq-fuse-contractions"> {
  let summary = "Computes contractions and sums of dequantized values on codes";
  let description = [{
    Requires the normal form. A matmul or a convolution whose operands are both
    dequantized, even through data movement or a multiplication by a constant,
    becomes a `qdq.contract` and a multiplication by the product of the scales.
    A dequantize may be spelled in `arith`, or have its parameters broadcast.
    A sum, as in average pooling, becomes an integer sum and a multiplication.
    The parameters must not vary along a reduced dimension. The accumulator is
    i32 if it provably cannot overflow, else i64; for float codes it is f32.

    Reassociating: the products and sums are exact and are rounded once, so a
    later quantize may move by one step.
  }];
}

def PropagatePass : QDQ_TransformPass<"qdq-propagate"> {
  let summary = "Keeps values quantized through data movement";
  let description = [{
    Requires the normal form. Moves dequantize down, and then quantize up,
    through transpose, broadcast, reshape, slice, concat, pad, gather and
    max or min reductions. Per-axis and blocked parameters move with the data.
    Where the two meet with equal parameters, they vanish.

    Reassociating: every real value is kept, but a zero may change its sign, and
    a NaN may drop out of a maximum.
  }];
}

def FuseElementwisePass : QDQ_TransformPass<"qdq-fuse-elementwise"> {
  let summary = "Turns elementwise arithmetic between codes into one generic";
  let description = [{
    Requires the normal form. A quantize, the elementwise ops that feed only it,
    and the dequantizes or accumulators that they read become one generic from
    integers to integers. A dequantized bias becomes a float constant.

    Exact: each element goes through the same operations.
  }];
}

def StripPass : QDQ_TransformPass<"qdq-strip"> {
  let summary = "Removes quantize-dequantize pairs from activations (lossy)";
  let description = [{
    Replaces a dequantize of a quantize with the same parameters by the value
    that was quantized, clamped to the pair's range and cast to the dequantize's
    float type. The clamp keeps a relu or a clip that a quantizer had folded
    into the range. Quantized weights, arguments and results stay.

    The tensors that are written in f16 are then scaled to fit it, as by
    `--qdq-narrow-floats`, with the pairs' ranges as known.

    Lossy: the rounding to the grid is gone.
  }];
  let options = [
    ListOption<"types", "types", "std::string",
               "Strip only these storage types (as in u16) or widths (as in "
               "16); all by default">,
    Option<"clamp", "clamp", "bool", "true",
           "Keep values within the range of the pair">,
    Option<"precision", "precision", "std::string", [{""}],
           "Also narrow all other floats, to f16 or bf16">
  ];
}

def NarrowFloatsPass : QDQ_TransformPass<"qdq-narrow-floats"> {
  let summary = "Stores tensors and multiplies matrices in f16 or bf16 (lossy)";
  let description = [{
    Brings the graph to the normal form. Casts the factors of contractions, and
    the tensors that are likely to be stored, to half precision. Arguments,
    results and caches keep their types, and sums are in f32.

    In f16, a tensor whose range is known is scaled by a power of two so that it
    neither overflows nor underflows. The factor passes through every op that is
    homogeneous, and is undone before any other. A tensor that no factor suits
    stays in f32, and a remark named `f32` says why.

    Lossy: each such tensor is rounded.
  }];
  let options = [
    Option<"precision", "precision", "std::string", [{"f16"}], "f16 or bf16">
  ];
}

def WidenOverflowsPass : QDQ_TransformPass<"qdq-widen-overflows"> {
  let summary = "Computes in f32 the dequantized values that f16 may not hold";
  let description = [{
    Requires the normal form. An f16 value between a dequantize and a quantize
    is computed in f32, unless its range proves that it fits. So is what follows
    a dequantize whose own range passes f16's. A remark named `f32` gives the
    range.

    Reassociating: it rounds less, and does not overflow.
  }];
}

def ExplainPass : Pass<"qdq-explain"> {
  let summary = "Says what is computed on codes, and why the rest is not";
  let description = [{
    Changes nothing. Emits a remark in the category `qdq` for each contraction,
    for each quantize and dequantize that is left, and for each node's
    precision. `--remarks-filter=qdq` shows them all, and
    `--remarks-filter-missed=qdq` only what stays in float.
  }];
}

#endif // QDQ_TRANSFORMS_PASSES_TD
