//===- Contest.h - The schedules that compete for a kernel ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_TUNING_CONTEST_H
#define QDQ_COMPILER_TUNING_CONTEST_H

#include "Conversion/LinalgToGPU/Builder/Variants.h"

#include "llvm/ADT/StringMap.h"

namespace qdq {

/// A value for each of a kernel's symbols.
struct SymbolValues {
  int64_t evaluate(const Extent &extent) const;

  llvm::StringMap<int64_t> byName;
};

/// The schedules that one variant of a kernel might have.
struct Contest {
  /// Gives nothing unless there is a choice, and the kernel can run on made-up
  /// data.
  static std::optional<Contest>
  get(plan::KernelOp kernel, const Variant &variant, llvm::StringRef target);

  plan::KernelOp kernel;
  Variant variant;
  /// The first is the variant's own. All read the weights as they are packed.
  llvm::SmallVector<mlir::Attribute> schedules;
  /// The sizes to time them at.
  llvm::SmallVector<SymbolValues, 2> trials;
};

} // namespace qdq

#endif // QDQ_COMPILER_TUNING_CONTEST_H
