//===- Regions.h - Branches and loops over terms --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CONTROL_REGIONS_H
#define QDQ_IMPORT_CONTROL_REGIONS_H

#include "Import/Build/Builder.h"

namespace qdq::importer {

/// The block of a branch or a loop, until an op takes it.
class Draft {
public:
  /// `fill` builds the block, and may be called again. Sizes that it requires
  /// or reads hold only in there.
  Draft(Builder &builder, llvm::function_ref<void(mlir::Block &)> fill) {
    std::tie(holder, facts) = builder.buildApart(fill);
  }

  mlir::Region &getRegion() const { return holder->getRegion(0); }
  /// Whether `size` is 0 whenever the block runs.
  bool isZero(const Extent &size) const { return facts.simplify(size) == 0; }

private:
  mlir::Operation *holder = nullptr;
  SizeFacts facts;
};

/// One side of a branch.
struct Side {
  Side(Builder &builder, llvm::function_ref<SmallVector<Term>()> body);

  SmallVector<Term> results;
  /// Nothing for a size that depends on what the side computes.
  SmallVector<SmallVector<std::optional<Extent>>> shapes;
  Draft draft;
};

/// The results of the side that the scalar `condition` chooses. Those of the
/// two sides must agree in type and rank.
SmallVector<Term> branch(Term condition, const Side &whenTrue,
                         const Side &whenFalse);

/// What an iteration adds to a result that has a first axis for the steps.
struct Row {
  Term tensor;
  /// Whether the first iteration gives the last row. Only with a count.
  bool isReversed = false;
};

struct Iteration {
  /// They keep their types and ranks, and may change their sizes.
  SmallVector<Term> carried;
  SmallVector<Row> rows = {};
  /// For `repeatWhile`, a boolean scalar.
  Term goesOn = {};
};

/// Builds iteration `step`, which counts from 0. It may be called again.
using LoopBody =
    llvm::function_ref<Iteration(const Extent &step, Terms carried)>;

// These give the last values of what is carried, and then the stacked rows; or
// nothing after an error.

SmallVector<Term> repeatFor(Builder &builder, const Extent &count,
                            Terms initial, LoopBody body);
/// Makes no iteration unless the scalar `starts` holds.
SmallVector<Term> repeatWhile(Term starts, Terms initial, LoopBody body);

} // namespace qdq::importer

#endif // QDQ_IMPORT_CONTROL_REGIONS_H
