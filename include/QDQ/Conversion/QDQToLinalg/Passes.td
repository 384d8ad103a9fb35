//===- Passes.td - Passes that lower the qdq dialect ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_QDQTOLINALG_PASSES_TD
#define QDQ_CONVERSION_QDQTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertQDQToLinalgPass : Pass<"convert-qdq-to-linalg"> {
  let summary = "Lowers the qdq dialect to linalg on tensors";
  let description = [{
    Replaces every qdq op with upstream ops that give the same bits. Nothing is
    fused and no constant is evaluated.

    - Blocked parameters split the axis into blocks and their elements. A short
      last block is padded, and the result sliced.
    - A contraction becomes a plain product of extended codes, and the sums that
      correct it for the zero points it has.
    - Attention becomes two matmuls around a softmax, over all the keys.
    - The ops of the `irregular` dialect become `scf` loops.
    - A rule that a `?` hid from the verifier becomes a `cf.assert`.
  }];
  let options = [
    Option<"expandNarrowFloats", "expand-narrow-floats", "bool", "true",
           "Also do what --qdq-expand-narrow-floats does">,
    Option<"keepCaches", "keep-caches", "bool", "false",
           "Leave each update from an argument to a result for "
           "--plan-update-in-place">,
    Option<"keepAttention", "keep-attention", "bool", "false",
           "Leave each attention that the back ends have a kernel for: one of "
           "a single type other than f64, whose heads have fixed sizes">,
    Option<"keepIrregular", "keep-irregular", "bool", "false",
           "Leave the ops of the irregular dialect">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

def ExpandNarrowFloatsPass : Pass<"qdq-expand-narrow-floats"> {
  let summary = "Spells out conversions of 8- and 4-bit floats";
  let description = [{
    Replaces `arith.extf` from, and `arith.truncf` to, f4E2M1FN, f8E8M0FNU and
    the four 8-bit storage types with arithmetic on their bits, for scalars and
    vectors. Most targets have no instruction for these conversions.

    Results are `APFloat`'s, with ties to even. Where it defines none, NaN
    becomes 6 in f4E2M1FN, and f8E8M0FNU takes the magnitude. A truncation with
    another rounding mode is left alone.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif // QDQ_CONVERSION_QDQTOLINALG_PASSES_TD
