//===- Variants.h - Schedules that a size chooses among -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_VARIANTS_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_VARIANTS_H

#include "QDQ/Dialect/Plan/Plan.h"

namespace qdq {

/// A guess at all the sizes of a run, for a cost model.
class Scenario {
public:
  /// Each size has its usual estimate.
  Scenario() = default;
  /// The symbols in `size` grow together until it reaches `value`. For example,
  /// where `batch * length` is 256, `length` is taken to be 16.
  Scenario(const Extent &size, int64_t value);

  /// At least 1.
  int64_t operator[](const Extent &extent) const;

private:
  int64_t evaluate(const Extent &extent) const;

  Extent size;
  int64_t value = 0, symbolValue = 1;
};

/// A schedule for the sizes up to `limit` that no earlier one serves.
struct SizedSchedule {
  int64_t limit;
  mlir::Attribute schedule;
};
constexpr int64_t kNoLimit = INT64_MAX;

/// A `plan.variants`, without those that the bounds of `size` rule out or that
/// equal the next one. If one is left, gives that.
mlir::Attribute joinVariants(const Extent &size,
                             llvm::ArrayRef<SizedSchedule> schedules);

/// One of the schedules of a `plan.variants`, or a schedule that stands alone.
struct Variant {
  static llvm::SmallVector<Variant, 1> list(mlir::Attribute schedule);

  /// The most that `extent` can be where this variant runs.
  int64_t getMax(const Extent &extent) const {
    return extent == size ? std::min(limit, extent.getMax()) : extent.getMax();
  }
  /// The name of its function.
  std::string getName(plan::KernelOp kernel) const;
  /// A copy of `kernel`, in no module, that has this schedule alone.
  mlir::OwningOpRef<plan::KernelOp> specialize(plan::KernelOp kernel) const;

  mlir::Attribute schedule;
  unsigned number = 0;
  Extent size = 0;
  int64_t limit = kNoLimit;
  /// 1 for the sizes that it serves, and otherwise 0.
  Extent isChosen = 1;
};

/// A copy of `kernel`, in no module, whose matmul is a reduction like any
/// other.
mlir::OwningOpRef<plan::KernelOp> copyWithPlainMatmul(plan::KernelOp kernel);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_VARIANTS_H
