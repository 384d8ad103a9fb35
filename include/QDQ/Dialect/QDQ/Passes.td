//===- Passes.td - Passes of the qdq dialect ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_PASSES_TD
#define QDQ_DIALECT_QDQ_PASSES_TD

include "mlir/Pass/PassBase.td"

def SpecializeShapesPass
    : Pass<"qdq-specialize-shapes", "::mlir::func::FuncOp"> {
  let summary = "Replaces every `?` with the size that given arguments imply";
  let description = [{
    Gives the arguments of each public function the stated shapes, and carries
    them forward through `qdq`, `linalg`, `tensor` and elementwise ops to the
    results. Size arithmetic and the assertions on it are folded, an empty slice
    becomes a `tensor.empty`, and nothing else is rewritten. A size that is given
    as `?` stays symbolic, unless `qdq.dims` ties it to one that is given.

    Fails at the first op or assertion that the sizes make invalid, or whose size
    depends on the contents of a tensor.
  }];
  let options = [
    ListOption<"shapes", "shapes", "std::string",
               "A shape for each argument, as in 8x3 or ?x3, or the word scalar">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif // QDQ_DIALECT_QDQ_PASSES_TD
