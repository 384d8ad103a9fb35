//===- RandomGraph.h - Seeded random quantized graphs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_UNITTESTS_TRANSFORMS_RANDOMGRAPH_H
#define QDQ_UNITTESTS_TRANSFORMS_RANDOMGRAPH_H

#include "QDQ/Support/Tensor.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace qdq::testing {

/// A graph has at most one sum, and every op after it is monotonic. So whatever
/// a correct rewrite gives lies between the results of the two variants that
/// move the sum by the most that rounding can.
enum class Variant { Exact, Lower, Upper };

struct RandomGraph {
  /// One function, whose arguments may have `?` dimensions if it is `Exact`.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Tensor> inputs;
  /// Where one of these is NaN, the graph has no meaning over the reals.
  llvm::SmallVector<mlir::Value> reals;
};

/// The same seed gives the same graph on every platform.
RandomGraph makeRandomGraph(mlir::MLIRContext &context, uint64_t seed,
                            Variant variant);

} // namespace qdq::testing

#endif // QDQ_UNITTESTS_TRANSFORMS_RANDOMGRAPH_H
