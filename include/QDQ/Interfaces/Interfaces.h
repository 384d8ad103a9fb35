//===- Interfaces.h - Upstream's interfaces, on the qdq ops ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERFACES_INTERFACES_H
#define QDQ_INTERFACES_INTERFACES_H

namespace mlir {
class DialectRegistry;
class RewritePatternSet;
} // namespace mlir

namespace qdq {

/// Gives the qdq ops their external models for tiling, partial reductions,
/// bufferization, shape reification, value bounds, integer ranges and sharding.
void registerInterfaces(mlir::DialectRegistry &registry);

/// Adds a pattern that gives each quantize, dequantize, pack and unpack a
/// `tensor.empty` as its destination. The op's shape must be reifiable, as
/// `registerInterfaces` makes it.
void populateAddDestinationPatterns(mlir::RewritePatternSet &patterns);

} // namespace qdq

#endif // QDQ_INTERFACES_INTERFACES_H
