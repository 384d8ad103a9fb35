//===- Guards.h - Turns undefined behaviour into assertions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_CHECKS_GUARDS_H
#define QDQ_TRANSFORMS_CHECKS_GUARDS_H

#include "QDQ/Support/Extent.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace qdq::transforms {

/// Makes each `tensor.extract` and each division of scalar integers under
/// `root` safe, unless ranges show that it is, and adds a `cf.assert` that
/// fails if the unsafe result would have been used:
///
///     y = select(c, x[i], 0)  ->  y = select(c, x[min(i, size - 1)], 0)
///                                 assert(!c || i < size)
///
/// A second call changes nothing. The `cf` dialect must be loaded.
void guardUndefinedOps(mlir::Operation *root);

/// Does what `--qdq-check-slices` does. The `cf` dialect must be loaded.
void checkSlices(mlir::Operation *root);

/// Asserts that `index` is from 0 to below `size`.
void assertIndexBelow(mlir::ImplicitLocOpBuilder &builder, mlir::Value index,
                      mlir::OpFoldResult size);

/// The message for an index that is out of range for an axis of `size`.
std::string describeBadIndex(const Extent &size);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_CHECKS_GUARDS_H
