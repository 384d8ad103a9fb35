//===- Sizes.h - Lists of sizes and of axes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_SIZES_H
#define QDQ_IMPORT_BUILD_SIZES_H

#include "QDQ/Support/Extent.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace qdq::importer {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

/// Sizes may be symbolic. So `a != b` only says that two are not known to be
/// equal, and a check goes through `Builder::expectEqual`.
using Shape = Extents;
using Numbers = SmallVector<int64_t>;
using Axes = SmallVector<int64_t>;

/// As in `[2, 3]`.
std::string formatList(ArrayRef<int64_t> values);
std::string formatList(ArrayRef<Extent> values);

/// The product of `sizes`, capped at 2^60 so that it cannot overflow.
Extent multiplySizes(ArrayRef<Extent> sizes);

/// 1 if `lhs <= rhs`, and else 0.
inline Extent indicateAtMost(const Extent &lhs, const Extent &rhs) {
  return minimum(maximum(rhs - lhs + 1, 0), 1);
}

/// The axes from `first` up to `end`.
Axes getAxisRange(int64_t first, int64_t end);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_SIZES_H
