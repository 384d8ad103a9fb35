//===- Sizes.h - Lists of sizes and of axes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_SIZES_H
#define QDQ_IMPORT_BUILD_SIZES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace qdq::importer {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

using Shape = SmallVector<int64_t>;
using Axes = SmallVector<int64_t>;

/// As in `[2, 3]`.
std::string formatList(ArrayRef<int64_t> values);

/// The product of `sizes`, capped at 2^60 so that it cannot overflow.
int64_t multiplySizes(ArrayRef<int64_t> sizes);

/// The axes from `first` up to `end`.
Axes getAxisRange(int64_t first, int64_t end);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_SIZES_H
